package api_test

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/events"
	"harness-node/internal/util/must"
)

// document is what these tests read of the OpenAPI document.
type document struct {
	Paths map[string]map[string]struct {
		Responses map[string]struct {
			Content map[string]struct {
				Schema *jsonschema.Schema `json:"schema"`
			} `json:"content"`
		} `json:"responses"`
	} `json:"paths"`
	Components struct {
		Schemas map[string]*jsonschema.Schema `json:"schemas"`
	} `json:"components"`
}

// published is the same for every node, so it is fetched once.
var published struct {
	sync.Mutex
	*document
	resolved map[*jsonschema.Schema]*jsonschema.Resolved
}

func (l *lab) document() *document {
	published.Lock()
	defer published.Unlock()
	if published.document == nil {
		_, text := l.Raw(http.MethodGet, "/openapi.json", "")
		// A JSON Schema keeps its definitions in another place than an OpenAPI document.
		l.OK(json.Unmarshal([]byte(strings.ReplaceAll(text, "#/components/schemas/", "#/$defs/")), &published.document))
		for _, schema := range published.Components.Schemas { // a client must allow more members, but this version must not send any
			if schema.Properties != nil {
				schema.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
			}
		}
		published.resolved = map[*jsonschema.Schema]*jsonschema.Resolved{}
	}
	return published.document
}

func conforms(schema *jsonschema.Schema, data []byte) error {
	published.Lock()
	defer published.Unlock()
	if published.resolved[schema] == nil {
		root := &jsonschema.Schema{AllOf: []*jsonschema.Schema{schema}, Defs: published.Components.Schemas}
		published.resolved[schema] = must.Get(root.Resolve(nil))
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return published.resolved[schema].Validate(value)
}

var eventSchema = &jsonschema.Schema{Ref: "#/$defs/Event"}

// contract is a transport that fails the test for a reply that the document does not promise.
type contract struct {
	*http.Transport
	t   *testing.T
	doc *document
	mux *http.ServeMux
}

func newContract(l *lab) *contract {
	c := &contract{&http.Transport{}, l.T, l.document(), http.NewServeMux()}
	for path, operations := range c.doc.Paths {
		for method := range operations {
			c.mux.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
		}
	}
	l.Cleanup(c.CloseIdleConnections)
	return c
}

func (c *contract) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := c.Transport.RoundTrip(req)
	_, pattern := c.mux.Handler(req)
	method, path, _ := strings.Cut(pattern, " ")
	operation, documented := c.doc.Paths[path][strings.ToLower(method)]
	if err != nil || !documented {
		return res, err
	}
	status, mediaType := strconv.Itoa(res.StatusCode), res.Header.Get("Content-Type")
	if res.StatusCode >= http.StatusBadRequest {
		status = "default"
	}
	response, promised := operation.Responses[status]
	content, known := response.Content[mediaType]
	if !promised || !known && mediaType != "" {
		c.t.Errorf("%s: the document has no %s %s", pattern, status, mediaType)
	}
	if mediaType == "application/json" && content.Schema != nil {
		data := must.Get(io.ReadAll(res.Body))
		res.Body = io.NopCloser(bytes.NewReader(data))
		if err := conforms(content.Schema, data); err != nil {
			c.t.Errorf("%s: %v in %s", pattern, err, data)
		}
	}
	return res, nil
}

func TestTheDocumentDescribesEveryEventAndNoOther(t *testing.T) {
	newLab(t)
	for _, name := range events.Types() {
		if err := conforms(eventSchema, must.Get(os.ReadFile("../../events/testdata/"+string(name)+".json"))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if conforms(eventSchema, must.Get(events.Event{Body: &events.Unknown{Name: "turn.end"}}.MarshalJSON())) == nil {
		t.Error("a turn.end without an outcome passed")
	}
}

func TestTheDocumentDescribesEveryPropertyAndNamesItsChoices(t *testing.T) {
	schemas := newLab(t).document().Components.Schemas
	for name, schema := range schemas {
		for member, property := range schema.Properties {
			if property.Description == "" {
				t.Errorf("%s.%s has no description: give its field a comment, and run go generate ./internal/api", name, member)
			}
		}
	}
	for _, choice := range [][3]string{{"Decision", "decision", "denied"}, {"GoalStatus", "pause_reason", "aborted"}, {"Part", "type", "blob"}, {"NewToken", "role", "viewer"}} {
		if enum := schemas[choice[0]].Properties[choice[1]].Enum; !slices.Contains(enum, any(choice[2])) {
			t.Errorf("%v is not among %v", choice, enum)
		}
	}
}
