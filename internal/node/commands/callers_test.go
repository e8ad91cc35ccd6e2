package commands_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"harness-node/client"
	"harness-node/internal/util/must"
)

// clientMethods calls each method of the Go client once, and returns them by the route that they asked for.
func clientMethods(t *testing.T) map[string]reflect.Method {
	asked := make(chan string, 1)
	mux := http.NewServeMux()
	refuse := func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Pattern
		w.WriteHeader(http.StatusBadRequest)
	}
	mux.HandleFunc("/", refuse)
	for _, c := range table {
		mux.HandleFunc(pattern(c), refuse)
	}
	server := httptest.NewServer(mux)
	defer server.Close()

	methods := map[string]reflect.Method{}
	samples := map[reflect.Type]any{
		reflect.TypeFor[*client.Client]():  client.New(server.URL, "token"),
		reflect.TypeFor[context.Context](): t.Context(),
		reflect.TypeFor[string]():          "x",
		reflect.TypeFor[io.Reader]():       strings.NewReader(""),
	}
	for method := range reflect.TypeFor[*client.Client]().Methods() {
		var args []reflect.Value
		for in := range method.Type.Ins() {
			arg := reflect.Zero(in)
			if sample, ok := samples[in]; ok {
				arg = reflect.ValueOf(sample)
			}
			args = append(args, arg)
		}
		if result := method.Func.Call(args)[0]; result.Type().CanSeq2() && result.Kind() == reflect.Func {
			for range result.Seq2() { // an iterator sends its request only when it is read
			}
		}
		if len(asked) == 0 {
			continue
		}
		// A method that builds on another, as WaitBatch does on Batch, has the longer name.
		route := <-asked
		if other, taken := methods[route]; !taken || len(method.Name) < len(other.Name) {
			methods[route] = method
		}
	}
	return methods
}

func TestTheGoClientCanCallEveryCommand(t *testing.T) {
	methods := clientMethods(t)
	if stray, ok := methods["/"]; ok {
		t.Errorf("client.%s asks for a route that is not in the table", stray.Name)
	}
	for _, c := range table {
		method, ok := methods[pattern(c)]
		if !ok {
			t.Errorf("no method of the client calls %s", pattern(c))
			continue
		}
		if body := c.Request.Body.Type; body != nil && !slices.Contains(slices.Collect(method.Type.Ins()), body) {
			t.Errorf("client.%s does not take a %s", method.Name, body)
		}
		result := method.Type.Out(0)
		if c.Reply.Type != nil && result.Kind() != reflect.Func && result != c.Reply.Type && reflect.PointerTo(result) != c.Reply.Type {
			t.Errorf("client.%s returns a %s, not a %s", method.Name, result, c.Reply.Type)
		}
	}
}

// notInTheCLI gives the reason for each command that the CLI does without.
var notInTheCLI = map[string]string{
	"health":   "it is for probes; the CLI's nodes says more",
	"messages": "the CLI makes its transcript from the events",
}

// The CLI reaches a node only through the client, in a variable named c or by a method expression.
func TestTheCLIUsesEveryCommand(t *testing.T) {
	var source []byte
	for _, file := range must.Get(filepath.Glob(root + "internal/api/cli/*.go")) {
		if !strings.HasSuffix(file, "_test.go") {
			source = append(source, must.Get(os.ReadFile(file))...)
		}
	}
	methods := clientMethods(t)
	for _, c := range table {
		used := regexp.MustCompile(`(\bc|\.[cC]lient|client\.Client\))\.` + methods[pattern(c)].Name + `\b`).Match(source)
		if _, excused := notInTheCLI[c.Name]; used == excused {
			t.Errorf("%s must be either used by the CLI or listed in notInTheCLI", c.Name)
		}
	}
}
