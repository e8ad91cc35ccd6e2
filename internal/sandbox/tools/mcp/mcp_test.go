//go:build unix

package mcp

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/tool"
)

var (
	everything    = flag.String("everything", "", "path of the mcp-server-everything program, to test against it over stdio")
	everythingURL = flag.String("everything-url", "", "URL of a running mcp-server-everything, to test against it over HTTP")
)

// TestMain lets the test binary be a stdio server.
func TestMain(m *testing.M) {
	if os.Getenv("MCP_TEST_SERVER") == "" {
		m.Run()
		return
	}
	fmt.Println("a banner, as some servers print")
	_ = testServer().Run(context.Background(), &sdk.StdioTransport{})
}

func testServer() *sdk.Server {
	type input struct {
		Text string `json:"text,omitempty"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{Instructions: "Echo first."})
	for name, run := range map[string]func(context.Context, string) string{
		"echo":      func(_ context.Context, text string) string { return text },
		"odd.name/": func(context.Context, string) string { return "odd" },
		"getenv":    func(_ context.Context, name string) string { return "=" + os.Getenv(name) },
		"pid":       func(context.Context, string) string { return strconv.Itoa(os.Getpid()) },
		"huge":      func(context.Context, string) string { return strings.Repeat("x", maxMessageBytes) },
		"hang":      func(ctx context.Context, _ string) string { <-ctx.Done(); return "" },
		"garble":    func(ctx context.Context, _ string) string { fmt.Println(`{"broken`); <-ctx.Done(); return "" },
		"crash": func(_ context.Context, ledger string) string {
			before, _ := os.ReadFile(ledger)
			_ = os.WriteFile(ledger, append(before, "ran\n"...), 0o600)
			os.Exit(1)
			return ""
		},
	} {
		sdk.AddTool(server, &sdk.Tool{Name: name}, func(ctx context.Context, _ *sdk.CallToolRequest, in input) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: run(ctx, in.Text)}}}, nil, nil
		})
	}
	return server
}

func stdio() Config {
	self, _ := os.Executable()
	return Config{Command: self, Env: map[string]string{"MCP_TEST_SERVER": "1", "GORACE": "atexit_sleep_ms=0"}}
}

type lab struct {
	*testing.T
	*Servers
}

func newLab(t *testing.T, config Config) lab {
	box, _ := sandbox.New(sandbox.Config{})
	servers := New(map[string]Config{"s": config}, box, slog.New(slog.DiscardHandler))
	t.Cleanup(box.Close)
	t.Cleanup(servers.Close)
	return lab{t, servers}
}

func (l lab) call(tool, text string) (tool.Result, error) {
	return l.run(l.Context(), events.ToolCall{Name: toolName("s", tool), Arguments: fmt.Appendf(nil, `{"text":%q}`, text)})
}

func (l lab) run(ctx context.Context, call events.ToolCall) (tool.Result, error) {
	return l.Find(call.Name).Run(ctx, tool.Call{ToolCall: call})
}

func (l lab) gives(tool, text, want string) {
	l.Helper()
	if output, err := l.call(tool, text); err != nil || output.Text != want {
		l.Errorf("%s: got %q, %v, want %q", tool, output.Text, err, want)
	}
}

func (l lab) fails(tool, text, cause string) {
	l.Helper()
	if _, err := l.call(tool, text); err == nil || !strings.Contains(err.Error(), cause) {
		l.Errorf("%s: got %v, want an error with %q", tool, err, cause)
	}
}

func TestToolNamesAreValidEverywhereAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, remote := range []string{"a_b", "a.b", "a/b", "ü", strings.Repeat("x", 99), strings.Repeat("x", 100)} {
		name := toolName(strings.Repeat("s", maxServerName), remote)
		if seen[name] || !regexp.MustCompile(`^[a-z][\w-]{0,63}$`).MatchString(name) {
			t.Errorf("%s became %s", remote, name)
		}
		seen[name] = true
	}
}

func TestAProgramGetsOnlyTheVariablesItWasGivenAndEndsWithTheNode(t *testing.T) {
	t.Setenv("SOME_API_KEY", "secret")
	t.Setenv("GIVEN", "token")
	config := stdio()
	config.Env["TOKEN"] = "a-${GIVEN}"
	l := newLab(t, config)
	l.gives("getenv", "SOME_API_KEY", "=")
	l.gives("getenv", "TOKEN", "=a-token")
	l.gives("odd.name/", "", "odd")
	output, _ := l.call("pid", "")
	l.Close()
	if pid, err := strconv.Atoi(output.Text); err != nil || syscall.Kill(pid, 0) == nil {
		t.Errorf("server %q is still there", output.Text)
	}
}

func TestACrashCostsOneCallWhichIsNotRepeated(t *testing.T) {
	t.Parallel()
	l, ledger := newLab(t, stdio()), filepath.Join(t.TempDir(), "ledger")
	before := len(l.Tools(t.Context()))
	l.fails("crash", ledger, "may have taken effect")
	if after := len(l.Tools(t.Context())); before == 0 || after != before {
		t.Errorf("%d tools became %d", before, after)
	}
	l.gives("echo", "back", "back")
	if ran, _ := os.ReadFile(ledger); string(ran) != "ran\n" {
		t.Errorf("ledger: %q", ran)
	}
}

func TestGarbageAndHugeResultsLeaveTheServerRunning(t *testing.T) {
	t.Parallel()
	l := newLab(t, stdio())
	pid, _ := l.call("pid", "")
	l.fails("garble", "", "not JSON-RPC")
	l.fails("huge", "", "more than")
	l.fails("absent", "", "no such tool")
	l.gives("pid", "", pid.Text)
}

func TestASilentToolTimesOut(t *testing.T) {
	t.Parallel()
	config := stdio()
	config.Timeout = 0.05
	newLab(t, config).fails("hang", "", "no answer in 50ms")
}

func TestAServerThatCannotStartIsLeftOut(t *testing.T) {
	t.Parallel()
	l := newLab(t, Config{Command: filepath.Join(t.TempDir(), "absent")})
	if specs, status := l.Tools(t.Context()), l.Status(t.Context()); len(specs) > 0 || !strings.Contains(status[0].Error, "exit code 127") {
		t.Errorf("got %v, %+v", specs, status)
	}
	l.fails("echo", "", "not sent")
}

func TestHTTPSurvivesRestartsGarbageAndOutages(t *testing.T) {
	t.Parallel()
	for _, options := range []sdk.StreamableHTTPOptions{{}, {Stateless: true, JSONResponse: true}} {
		var current atomic.Pointer[http.HandlerFunc]
		serve := func(h http.HandlerFunc) { current.Store(&h) }
		restart := func() {
			server := testServer()
			serve(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options).ServeHTTP)
		}
		web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer token" {
				t.Error("a request came without the header")
			}
			(*current.Load())(w, r)
		}))
		l := newLab(t, Config{URL: web.URL + "/mcp?key=secret", Headers: map[string]string{"Authorization": "Bearer token"}})
		restart()
		l.gives("echo", "one", "one")
		session := l.all[0].session
		l.gives("echo", "again", "again")
		if l.all[0].session != session {
			t.Error("a healthy connection was replaced")
		}
		restart()
		l.gives("echo", "two", "two")
		serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, "<html>")
		})
		l.fails("echo", "", "")
		restart()
		l.gives("echo", "three", "three")
		web.Close()
		if _, err := l.call("echo", ""); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v", err)
		}
	}
}

func TestABadKeyIsNamed(t *testing.T) {
	for want, config := range map[string]Config{
		"mcp_servers.s: needs":    {},
		"mcp_servers.s.url":       {URL: "example.com"},
		"mcp_servers.s.headers":   {Command: "x", Headers: map[string]string{"a": "b"}},
		"mcp_servers.s.timeout_s": {Command: "x", Timeout: -1},
	} {
		if err := config.Validate("s"); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if (Config{Command: "x"}).Validate("a__b") == nil {
		t.Error("a name that holds the separator was accepted")
	}
}

func TestTheReferenceServer(t *testing.T) {
	for name, config := range map[string]Config{"stdio": {Command: *everything}, "HTTP": {URL: *everythingURL}} {
		t.Run(name, func(t *testing.T) {
			if config.Command+config.URL == "" {
				t.Skip("needs -everything or -everything-url")
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			l := newLab(t, config)
			t.Log(len(l.Tools(ctx)), "tools")
			for _, c := range []struct{ tool, arguments, want string }{
				{"echo", `{"message":"hello"}`, "hello"},
				{"get-sum", `{"a":2,"b":40}`, "42"},
				{"get-tiny-image", `{}`, "[image, "},
				{"get-resource-links", `{"count":1}`, "[resource "},
				{"get-structured-content", `{"location":"Chicago"}`, "temperature"},
				{"trigger-long-running-operation", `{"duration":1,"steps":2}`, "completed"},
			} {
				output, err := l.run(ctx, events.ToolCall{Name: toolName("s", c.tool), Arguments: []byte(c.arguments)})
				if err != nil || output.IsError || !strings.Contains(output.Text, c.want) {
					t.Errorf("%s: got %q, %v", c.tool, output.Text, err)
				}
			}
		})
	}
}

func TestAServersInstructionsAreKept(t *testing.T) {
	l := newLab(t, stdio())
	l.Tools(t.Context())
	if got := maps.Collect(l.Instructions()); got["s"] != "Echo first." {
		t.Errorf("got %q", got)
	}
}
