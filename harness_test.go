package harness_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	harness "harness-node"
	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/natsd"
	"harness-node/providers"
	"harness-node/providers/scripted"
	"harness-node/tool"
)

// must panics, so that it can wrap a call with two results.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// obedient calls the tool that a prompt names, and then repeats the result.
var obedient = scripted.Model{Script: func(r *providers.Request) []events.Part {
	last := r.Messages[len(r.Messages)-1]
	if last.Role == events.RoleTool {
		return []events.Part{events.TextPart(last.Parts[0].Content.String())}
	}
	return []events.Part{scripted.Call(last.Text(), map[string]string{})}
}}

func options(t *testing.T, tools ...tool.Tool) harness.Options {
	return harness.Options{
		DataDir: t.TempDir(), Config: `{"model": "mine/v1"}`, Tools: tools,
		Providers: map[string]providers.Provider{"mine": obedient},
	}
}

func start(t *testing.T, o harness.Options) *harness.Node {
	node := must(harness.Start(t.Context(), o))
	t.Cleanup(node.Close)
	return node
}

func toolOf(name string, run func(tool.Call) tool.Result) tool.Tool {
	return tool.New(name, "A test's tool.", func(_ context.Context, call tool.Call, _ struct{}) (tool.Result, error) { return run(call), nil })
}

// ask starts a session that calls a tool.
func ask(t *testing.T, c *client.Client, name string) (id string) {
	id = must(c.Create(t.Context(), client.NewSession{})).ID
	must(c.Prompt(t.Context(), id, client.Text(name)))
	return id
}

// answer waits for a session's last words.
func answer(t *testing.T, c *client.Client, id string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(c.Wait(ctx, id, client.UntilIdle))
	messages := must(c.Messages(ctx, id, false))
	return messages[len(messages)-1].Text()
}

func await[B events.Body](t *testing.T, c *client.Client, id string) (body B) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for update, err := range c.Follow(ctx, client.Stream{Session: id}) {
		if body, ok := must(update, err).Event.Body.(B); ok {
			return body
		}
	}
	t.Fatalf("no %T came", body)
	return body
}

func get(h http.Handler, path, token string) (int, string) {
	r, w := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	h.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

func TestACustomToolIsApprovedPlacedAndMeasured(t *testing.T) {
	var ran atomic.Bool
	o := options(t, toolOf("stamp", func(call tool.Call) tool.Result {
		ran.Store(true)
		return tool.Textf("%s %v %v", call.SessionID, filepath.IsAbs(call.Dir), os.WriteFile(filepath.Join(call.Dir, "stamp"), []byte("inked"), 0o600))
	}))
	o.Config = `{"model": "mine/v1", "approvals": [{"tool": "stamp"}]}`
	node := start(t, o)
	c := node.Client()
	id := ask(t, c, "stamp")
	requested := await[*events.ApprovalRequested](t, c, id)
	if ran.Load() {
		t.Fatal("the tool ran before it was approved")
	}
	must(c.Decide(t.Context(), requested.Approval.ID, client.Decision{Decision: events.DecisionApproved}))
	if got := answer(t, c, id); got != id+" true <nil>" {
		t.Errorf("the model read %q", got)
	}
	diff := must(c.Diff(t.Context(), id))
	defer diff.Close()
	if patch := string(must(io.ReadAll(diff))); !strings.Contains(patch, "+inked") {
		t.Errorf("the file is not in the workspace's patch: %q", patch)
	}
	if _, metrics := get(node.Handler("t"), "/metrics", "t"); !strings.Contains(metrics, `tool="stamp"`) {
		t.Error("the metrics do not name the tool")
	}
}

func TestAPanicCostsOnlyItsSession(t *testing.T) {
	var entered atomic.Int32
	proceed := make(chan struct{})
	c := start(t, options(t,
		toolOf("boom", func(tool.Call) tool.Result { entered.Add(1); panic("boom") }),
		toolOf("slow", func(tool.Call) tool.Result { <-proceed; return tool.Textf("unharmed") }),
	)).Client()
	bystander := ask(t, c, "slow")
	if got := answer(t, c, ask(t, c, "boom")); !strings.Contains(got, "the tool crashed") {
		t.Errorf("the model read %q", got)
	}
	close(proceed)
	if got := answer(t, c, bystander); got != "unharmed" || entered.Load() != 1 {
		t.Errorf("the other session read %q, and the tool was entered %d times", got, entered.Load())
	}
}

func TestNoCustomToolHidesOneThatSessionsHave(t *testing.T) {
	offered := make(chan []events.ToolSpec, 1)
	o := options(t)
	o.Providers["mine"] = scripted.Model{Script: func(r *providers.Request) []events.Part {
		offered <- r.Tools
		return []events.Part{events.TextPart("done")}
	}}
	ask(t, start(t, o).Client(), "hello")
	specs := <-offered
	if len(specs) < 8 {
		t.Fatalf("only %d tools were offered", len(specs))
	}
	for _, spec := range specs {
		refuses(t, options(t, toolOf(spec.Name, nil)), `tool "`+spec.Name+`": another tool has that name`)
	}
}

func refuses(t *testing.T, o harness.Options, cause string) {
	t.Helper()
	node, err := harness.Start(t.Context(), o)
	if err == nil {
		node.Close()
	}
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want %q", err, cause)
	}
}

func TestBadOptionsNameTheirCause(t *testing.T) {
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "node.json")
	refuses(t, harness.Options{}, "DataDir is required")
	refuses(t, harness.Options{DataDir: dir, Config: "{}", ConfigFile: file}, "not both")
	refuses(t, harness.Options{DataDir: dir, ConfigFile: file}, file)
	refuses(t, harness.Options{DataDir: dir, Config: `{"shape": "a/b"}`}, "shape")
	refuses(t, harness.Options{DataDir: dir, Config: `{"model": "nobody/b"}`}, "configuration: model:")
	refuses(t, harness.Options{DataDir: dir, Providers: map[string]providers.Provider{"mine": nil}}, "provider mine is nil")
	must(0, os.WriteFile(file, []byte(`{"drain_grace_s": -1}`), 0o600))
	refuses(t, harness.Options{DataDir: dir, ConfigFile: file}, file+": drain_grace_s")
}

func TestTheHandlerWorksUnderAPrefixUntilClose(t *testing.T) {
	node, mux := start(t, options(t)), http.NewServeMux()
	mux.Handle("/agents/", http.StripPrefix("/agents", node.Handler("secret")))
	server := httptest.NewServer(mux)
	defer server.Close()

	page := must(server.Client().Get(server.URL + "/agents/console/")) //nolint:bodyclose // it cannot see through must
	defer page.Body.Close()
	links := regexp.MustCompile(`(?:src|href)="([^#"]+)"`).FindAllSubmatch(must(io.ReadAll(page.Body)), -1)
	if len(links) == 0 {
		t.Fatal("the console's page links to no file")
	}
	for _, link := range links {
		path := must(page.Request.URL.Parse(string(link[1]))).Path
		if status, _ := get(mux, path, ""); status != http.StatusOK {
			t.Errorf("%s: %d", path, status)
		}
	}
	for token, want := range map[string]int{"secret": 200, "wrong": 401, node.Client().Token: 401} {
		if status, _ := get(mux, "/agents/session", token); status != want {
			t.Errorf("token %q: %d, want %d", token, status, want)
		}
	}

	id := must(client.New(server.URL+"/agents", "secret").Create(t.Context(), client.NewSession{})).ID
	request := must(http.NewRequest(http.MethodGet, server.URL+"/agents/event?session="+id, nil))
	request.Header.Set("Authorization", "Bearer secret")
	stream := must((&http.Client{Timeout: time.Minute}).Do(request)) //nolint:bodyclose // as above
	defer stream.Body.Close()
	node.Close()
	must(io.ReadAll(stream.Body))
	if status, _ := get(mux, "/agents/health", ""); status != http.StatusServiceUnavailable {
		t.Errorf("a closed node's health: %d", status)
	}
}

func TestTheNATSKeyOpensTheBus(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	listener.Close()
	o := options(t)
	o.Config = fmt.Sprintf(`{"nats": {"listen": %q}}`, listener.Addr())
	start(t, o)
	login := must(natsd.Config{Listen: listener.Addr().String()}.Credentials(o.DataDir, natsd.Submitter))
	conn := must(nats.Connect(login.URL, nats.UserInfo(login.User, login.Password)))
	defer conn.Close()
	if reply := must(conn.Request("$SRV.PING", nil, time.Minute)); !strings.Contains(string(reply.Data), "harness") {
		t.Errorf("the service answered %s", reply.Data)
	}
}
