package commands_test

import (
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"harness-node/internal/node"
	"harness-node/internal/node/commands"
	"harness-node/internal/util/must"
)

const root = "../../../"

var table = commands.Table(new(node.Node))

func pattern(c commands.Command) string { return c.Route.Method + " " + c.Route.Path }

func TestEveryRowIsCompleteAndItsNamesAreItsOwn(t *testing.T) {
	taken := map[string]bool{}
	for _, c := range table {
		if c.Name == "" || c.Summary == "" || c.Role == "" || c.Route.OperationID == "" || c.Run == nil {
			t.Errorf("%q (%s) needs a name, a summary, a role, a route and a handler", c.Name, pattern(c))
		}
		names := []string{"name " + c.Name, "route " + pattern(c), "operation " + c.Route.OperationID}
		if subject, onBus := c.Subject(); onBus {
			names = append(names, "subject "+subject)
		}
		for _, name := range names {
			if taken[name] {
				t.Errorf("two rows have the %s", name)
			}
			taken[name] = true
		}
		if (c.Route.Status == http.StatusNoContent) != (c.Reply.MediaType == "") {
			t.Errorf("%s: the status %d does not go with its reply", c.Name, c.Route.Status)
		}
		if !c.Role.Covers(commands.Submitter) && c.Route.Method != http.MethodGet {
			t.Errorf("%s: a viewer may only read", c.Name)
		}
	}
}

func TestEveryRequestFitsItsRoute(t *testing.T) {
	placeholder := regexp.MustCompile(`\{\w+\}`)
	for _, c := range table {
		var inPath []string
		for _, p := range c.Request.Params {
			if p.In == commands.InPath {
				inPath = append(inPath, "{"+p.Name+"}")
			}
			if p.Field.Tag.Get("json") == "" || p.In == commands.InQuery && p.Description == "" {
				t.Errorf("%s: %s lacks a json or a doc tag", c.Name, p.Field.Name)
			}
		}
		if !slices.Equal(inPath, placeholder.FindAllString(c.Route.Path, -1)) {
			t.Errorf("%s: the request has %v for the path %s", c.Name, inPath, c.Route.Path)
		}
	}
}

// A row is on the bus unless it gives a reason, so only a row that cannot work there is left to catch.
func TestWhatDoesNotFitIntoAMessageIsOffTheBus(t *testing.T) {
	for _, c := range table {
		if _, onBus := c.Subject(); onBus && (c.Request.Body.MediaType == commands.GzipType || c.Reply.MediaType == commands.EventStreamType) {
			t.Errorf("%s needs Bus.AbsentBecause", c.Name)
		}
	}
}

func TestTheDocsListEveryCommand(t *testing.T) {
	api, bus := firstColumns("docs/api.md"), firstColumns("docs/bus.md")
	for _, c := range table {
		if !strings.Contains(api, "`"+pattern(c)+"`") {
			t.Errorf("no table in docs/api.md has a row for `%s`", pattern(c))
		}
		name := c.Name
		if c.Bus.Subject != "" {
			name = "harness." + c.Bus.Subject
		}
		if _, onBus := c.Subject(); onBus != strings.Contains(bus, "`"+name+"`") {
			t.Errorf("docs/bus.md must have a row for `%s` if, and only if, it is on the bus", name)
		}
	}
}

// firstColumns returns the first cell of each row of a page's tables.
func firstColumns(page string) string {
	return strings.Join(regexp.MustCompile(`(?m)^\|[^|]*`).FindAllString(string(must.Get(os.ReadFile(root+page))), -1), "\n")
}
