package events

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
)

// An event that is not declared could be stored, but would come back as Unknown.
func TestEveryTypeConstantIsDeclared(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	check(t, err)
	var constants []Type
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		check(t, err)
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && fmt.Sprint(spec.Type) == "Type" && len(spec.Values) == 1 {
				name, err := strconv.Unquote(spec.Values[0].(*ast.BasicLit).Value)
				check(t, err)
				constants = append(constants, Type(name))
			}
		}
	}
	slices.Sort(constants)
	if diff := cmp.Diff(constants, Types()); diff != "" {
		t.Errorf("each Type constant needs a call of declare beside it:\n%s", diff)
	}
}

func TestEventsReadAsTheirNotes(t *testing.T) {
	var lines []string
	for _, body := range samples() {
		notes, err := json.Marshal(sampleEvent(body).Notes())
		check(t, err)
		lines = append(lines, fmt.Sprintf("%s %s\n", body.Type(), notes))
	}
	slices.Sort(lines)
	path, got := filepath.Join("testdata", "notes.txt"), strings.Join(lines, "")
	if *update {
		check(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	check(t, err)
	if diff := cmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got); diff != "" {
		t.Errorf("if the change is meant, run with -update:\n%s", diff)
	}
}
