package session

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"harness-node/events"
	"harness-node/internal/util/must"
)

// inspect visits the syntax of the package, without its tests.
func inspect(visit func(ast.Node)) {
	for _, name := range must.Get(filepath.Glob("*.go")) {
		if !strings.HasSuffix(name, "_test.go") {
			for node := range ast.Preorder(must.Get(parser.ParseFile(token.NewFileSet(), name, nil, 0))) {
				visit(node)
			}
		}
	}
}

func TestTheCoreIsPure(t *testing.T) {
	for dependency := range strings.Lines(string(must.Get(exec.Command("go", "list", "-deps", ".").Output()))) {
		if strings.Contains(dependency, "nats") || strings.Contains(dependency, "protoactor") {
			t.Errorf("the core depends on %s", dependency)
		}
	}
	inspect(func(node ast.Node) {
		switch node := node.(type) {
		case *ast.GoStmt:
			t.Error("the core starts a goroutine")
		case *ast.SelectorExpr:
			if pkg, ok := node.X.(*ast.Ident); ok {
				clock := pkg.Name == "time" && slices.Contains([]string{"Now", "Since", "Until", "Sleep", "After"}, node.Sel.Name)
				if clock || slices.Contains([]string{"os", "net", "context", "rand"}, pkg.Name) {
					t.Errorf("the core uses %s.%s", pkg.Name, node.Sel.Name)
				}
			}
		}
	})
}

func TestEveryEventIsApplied(t *testing.T) {
	for _, name := range events.Types() {
		if err := new(State).applyBody(events.Event{Body: events.NewBody(name)}); errors.Is(err, ErrUnknownEvent) {
			t.Errorf("applyBody has no case for %s", name)
		}
	}
}

func TestEveryCommandIsListed(t *testing.T) {
	inspect(func(node ast.Node) {
		if method, ok := node.(*ast.FuncDecl); ok && method.Name.Name == "decide" {
			name := method.Recv.List[0].Type.(*ast.Ident).Name
			if !slices.ContainsFunc(commands, func(c Command) bool { return reflect.TypeOf(c).Name() == name }) {
				t.Errorf("%s is not in commands, so it cannot travel between nodes", name)
			}
		}
	})
}

func TestTheStampCoversEveryFieldAtAnyDepth(t *testing.T) {
	stamps := map[string]bool{}
	for _, stamp := range [][]byte{
		stampOf(1, reflect.TypeFor[struct{ A []*struct{ B int } }]()),
		stampOf(2, reflect.TypeFor[struct{ A []*struct{ B int } }]()),
		stampOf(1, reflect.TypeFor[struct{ A []*struct{ B, C int } }]()),
		stampOf(1, reflect.TypeFor[struct{ A []*struct{ B string } }]()),
		stampOf(1, reflect.TypeFor[struct{ A []*struct{ C int } }]()),
	} {
		stamps[string(stamp)] = true
	}
	if len(stamps) != 5 {
		t.Errorf("five shapes gave the stamps %v", stamps)
	}
}
