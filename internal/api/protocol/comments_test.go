package protocol

import (
	"bytes"
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"harness-node/internal/util/must"
)

var update = flag.Bool("update", false, "write comments.json anew")

func TestTheCommentsAreCurrent(t *testing.T) {
	facts := sourceFacts{map[string]string{}, map[string][]string{}}
	for _, pkg := range []string{"events", "client"} {
		for _, path := range must.Get(filepath.Glob("../../../" + pkg + "/*.go")) {
			if !strings.HasSuffix(path, "_test.go") {
				facts.addFile(pkg+".", must.Get(parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)))
			}
		}
	}
	want := append(must.Get(json.Marshal(facts, json.Deterministic(true), jsontext.WithIndent(" "))), '\n')
	if *update {
		must.Get(0, os.WriteFile("comments.json", want, 0o644))
	} else if !bytes.Equal(commentsJSON, want) {
		t.Error("comments.json is out of date: go generate ./internal/api")
	}
}

func (f sourceFacts) addFile(prefix string, file *ast.File) {
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			if constant, ok := spec.(*ast.ValueSpec); ok && group.Tok == token.CONST {
				f.addConstant(prefix, constant)
			} else if t, ok := spec.(*ast.TypeSpec); ok && t.Name.IsExported() {
				f.addType(prefix+t.Name.Name, t, t.Doc.Text()+group.Doc.Text())
			}
		}
	}
}

// addConstant leaves out the types of events, of which each schema has its own.
func (f sourceFacts) addConstant(prefix string, constant *ast.ValueSpec) {
	if t, typed := constant.Type.(*ast.Ident); typed && t.IsExported() && t.Name != "Type" {
		if text, ok := constant.Values[0].(*ast.BasicLit); ok && text.Kind == token.STRING {
			f.Enums[prefix+t.Name] = append(f.Enums[prefix+t.Name], must.Get(strconv.Unquote(text.Value)))
		}
	}
}

var (
	sentence = regexp.MustCompile(`.*?(\.\s|$)`)
	goName   = regexp.MustCompile(`\[?\b[A-Z]\w*\b\]?`)
)

// addType gives a field its own comment or, without one, the sentences that name it in the
// comments of the struct and of the other fields. Names of fields become those in the JSON.
func (f sourceFacts) addType(key string, t *ast.TypeSpec, doc string) {
	var fields []*ast.Field
	if s, ok := t.Type.(*ast.StructType); ok {
		fields = slices.DeleteFunc(s.Fields.List, func(field *ast.Field) bool { return field.Tag == nil || len(field.Names) == 0 })
	}
	doc, _, _ = strings.Cut(doc, "\n\n") // further paragraphs are for those who read the Go
	names, all := map[string]string{}, doc+" "
	for _, field := range fields {
		names[field.Names[0].Name], _, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		all += field.Doc.Text()
	}
	reword := func(text string) string {
		return goName.ReplaceAllStringFunc(strings.Join(strings.Fields(text), " "), func(word string) string {
			if name := names[word]; name != "" && name != "-" && word != t.Name.Name {
				return "`" + name + "`"
			}
			return strings.Trim(word, "[]")
		})
	}
	f.Docs[key] = reword(doc)
	for _, field := range fields {
		name, text := field.Names[0].Name, field.Doc.Text()
		for _, s := range sentence.FindAllString(strings.ReplaceAll(all, "\n", " "), -1) {
			if field.Doc == nil && slices.Contains(goName.FindAllString(s, -1), name) {
				text += s
			}
		}
		if text != "" {
			f.Docs[key+"."+name] = reword(text)
		}
	}
}
