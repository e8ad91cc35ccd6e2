package goalfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"harness-node/client"
	"harness-node/internal/util/fields"
)

// maxExpanded bounds all goals together, since an alias can repeat a long text for each.
const maxExpanded = 256 << 20

var (
	yamlError = regexp.MustCompile(`(?s)^yaml: (?:unmarshal errors:\s*)?(?:line (\d+): )?(.*)`)
	// cutShort matches a comment that is more likely the rest of a sentence, as in "Fix bug #12".
	cutShort = regexp.MustCompile(`^#[^\s#]`)

	errNoGoal = errors.New(`a goal must be a mapping, such as "- condition: The tests pass"`)
)

// yamlItems reads documents of which each is a goal, a list of goals, or such a list under "goals".
func yamlItems(text string) iter.Seq[item] {
	return func(yield func(item) bool) {
		dec, lines, size := yaml.NewDecoder(strings.NewReader(text)), strings.Split(text, "\n"), 0
		for {
			var document yaml.Node
			if err := dec.Decode(&document); errors.Is(err, io.EOF) {
				return
			} else if err != nil {
				yield(invalidYAML(1, err))
				return
			}
			for _, node := range goalsIn(document.Content[0]) {
				it := goalItem(node, lines)
				if size += len(it.json); size > maxExpanded {
					yield(item{line: it.line, err: fmt.Errorf("with their aliases filled in, the goals take more than %d MiB", maxExpanded>>20)})
					return
				}
				if !yield(it) {
					return
				}
			}
		}
	}
}

func invalidYAML(line int, err error) item {
	words := err.Error()
	if match := yamlError.FindStringSubmatch(words); match != nil {
		if named, err := strconv.Atoi(match[1]); err == nil {
			line = named
		}
		words = match[2]
	}
	if strings.Contains(words, "mapping values") {
		words += `; put a value that holds ": " in quotes`
	}
	return item{line: line, err: errors.New("invalid YAML: " + words)}
}

func goalsIn(node *yaml.Node) []*yaml.Node {
	switch {
	case node.Kind == yaml.SequenceNode:
		return node.Content
	case node.ShortTag() == "!!null":
		return nil
	case node.Kind == yaml.MappingNode && len(node.Content) == 2 && node.Content[0].Value == "goals":
		return goalsIn(node.Content[1])
	}
	return []*yaml.Node{node}
}

func goalItem(node *yaml.Node, lines []string) item {
	if node.Kind != yaml.MappingNode && node.Kind != yaml.AliasNode {
		return item{line: node.Line, err: errNoGoal}
	}
	var given map[string]yaml.Node
	if err := node.Decode(&given); err != nil {
		return invalidYAML(node.Line, err)
	}
	values := make(map[string]any, len(given))
	for name := range given {
		values[name] = nil // which is refused, unless the name is that of a field
	}
	for _, f := range fields.Of(reflect.TypeFor[client.Submission]()) {
		if value, is := given[f.Name]; is {
			var err error
			if values[f.Name], err = valueOf(&value, f.Type, lines); err != nil {
				return item{line: value.Line, err: fmt.Errorf("%s: %w", f.Name, err)}
			}
		}
	}
	data, err := json.Marshal(values, json.Deterministic(true))
	return item{node.Line, data, err}
}

// valueOf takes text as it was typed wherever a field wants text, so that "ref: 1.10" is no number.
func valueOf(node *yaml.Node, want reflect.Type, lines []string) (value any, err error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	switch {
	case node.Kind == yaml.ScalarNode && losesText(node, lines), node.Kind != yaml.ScalarNode && want.Kind() == reflect.String:
		return nil, errors.New(`put the value in quotes, since YAML gives a meaning to " #" inside it, and to "!", "[" or "{" at its start`)
	case node.ShortTag() == "!!null":
		return nil, nil
	case want.Kind() == reflect.String, want == reflect.TypeFor[time.Time](): // YAML would take a time with no zone for UTC
		return node.Value, nil
	case want == reflect.TypeFor[[]string]() && node.Kind == yaml.ScalarNode:
		return []string{node.Value}, nil
	case want == reflect.TypeFor[[]string](), want == reflect.TypeFor[map[string]string](), want.Kind() == reflect.Bool:
		typed := reflect.New(want)
		if node.Decode(typed.Interface()) == nil {
			return typed.Interface(), nil
		}
	}
	err = node.Decode(&value) // the JSON decoder says what is wrong with its type
	return value, err
}

// losesText reports whether YAML has dropped part of a value. "check: ! grep x" would lose its negation.
func losesText(node *yaml.Node, lines []string) bool {
	var start string
	if node.Line <= len(lines) {
		line := []rune(lines[node.Line-1])
		start = string(line[min(node.Column-1, len(line)):])
	}
	if strings.HasPrefix(start, "!") {
		return !strings.HasPrefix(start, "!!")
	}
	return node.Style == 0 && node.ShortTag() == "!!str" && cutShort.MatchString(node.LineComment)
}
