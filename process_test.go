//go:build unix

package harness_test

import (
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/metrics"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"

	"harness-node/internal/sandbox"
	"harness-node/tool"
)

// globals describes the state of the process that a library could change.
func globals() map[string]string {
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	state := map[string]string{
		"umask":       fmt.Sprint(umask),
		"environment": strings.Join(os.Environ(), "\n"),
		"folder":      must(os.Getwd()),
		"loggers":     fmt.Sprintf("%p %p %d", slog.Default(), log.Writer(), log.Flags()),
		"http":        fmt.Sprintf("%p %p", http.DefaultTransport, http.DefaultClient.Transport),
		"otel":        fmt.Sprintf("%p %p %p %p", otel.GetTracerProvider(), otel.GetMeterProvider(), otel.GetErrorHandler(), otel.GetTextMapPropagator()),
		"prometheus":  fmt.Sprint(len(must(prometheus.DefaultGatherer.Gather()))),
	}
	samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}, {Name: "/sched/gomaxprocs:threads"}}
	metrics.Read(samples)
	for _, sample := range samples {
		state[sample.Name] = fmt.Sprint(sample.Value.Uint64())
	}
	return state
}

// The test runs in a process of its own, where no node has run before. That process
// ends by sending itself SIGTERM, which it would survive if a node had taken the signal.
func TestANodeLeavesTheProcessAlone(t *testing.T) {
	const variable = "HARNESS_TEST_CHILD"
	if os.Getenv(variable) == "" {
		collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		defer collector.Close()
		child := exec.Command(must(os.Executable()), "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"=1", "TMPDIR="+t.TempDir(), "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL)
		if output, err := child.CombinedOutput(); len(output) > 0 || fmt.Sprint(err) != "signal: terminated" {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	before := globals()
	for range 2 {
		c := start(t, options(t, toolOf("hello", func(tool.Call) tool.Result { return tool.Textf("hi") }))).Client()
		answer(t, c, ask(t, c, "hello"))
	}
	for name, value := range globals() {
		if value != before[name] {
			t.Fatalf("a node changed the process's %s", name)
		}
	}
	must(0, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	time.Sleep(10 * time.Second)
}

// The commands are those of docs/embedding.md. The example's goal has a check, so this
// also shows that the sandbox works in a binary that is not harness-node.
func TestTheExampleRunsFromAnotherModule(t *testing.T) {
	module, clone := t.TempDir(), must(os.Getwd())
	must(0, os.CopyFS(module, os.DirFS("examples/release")))
	run := func(line string) string {
		words := strings.Fields(line)
		for i := range words {
			words[i] = strings.Replace(words[i], "../harness-node", clone, 1)
		}
		cmd := exec.CommandContext(t.Context(), words[0], words[1:]...)
		cmd.Dir, cmd.Env = module, append(os.Environ(), "GOPROXY=off", "GOSUMDB=off", "GOWORK=off")
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
		return string(output)
	}
	commands := regexp.MustCompile("(?s)```sh\n(.*?)```").FindSubmatch(must(os.ReadFile("docs/embedding.md")))[1]
	for line := range strings.Lines(string(commands)) {
		if line == "go mod tidy\n" {
			copyRequirements(module)
		} else {
			run(line)
		}
	}

	box := must(sandbox.New(sandbox.Config{}))
	defer box.Close()
	example := "./myagent"
	if refusal := box.Status().Refusal; refusal != "" {
		t.Log("running without a sandbox:", refusal)
		example += " -sandbox off"
	}
	if output := run(example); !strings.HasSuffix(output, "goal.achieved\n") {
		t.Error(output)
	}
}

// copyRequirements gives a module those of this one. It stands in for go mod tidy, which
// needs the network: it reads much that no build does, and that a module cache therefore lacks.
func copyRequirements(module string) {
	_, required, _ := strings.Cut(string(must(os.ReadFile("go.mod"))), "\nrequire ")
	own := filepath.Join(module, "go.mod")
	must(0, os.WriteFile(own, append(must(os.ReadFile(own)), "\nrequire "+required...), 0o600))
	must(0, os.WriteFile(filepath.Join(module, "go.sum"), must(os.ReadFile("go.sum")), 0o600))
}
