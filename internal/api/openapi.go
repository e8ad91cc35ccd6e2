package api

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/client"
	"harness-node/internal/api/protocol"
)

type document struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Paths      map[string]map[string]operation `json:"paths"`
	Components struct {
		Schemas         map[string]*jsonschema.Schema `json:"schemas"`
		SecuritySchemes map[string]map[string]string  `json:"securitySchemes"`
	} `json:"components"`
}

type operation struct {
	ID          string                `json:"operationId"`
	Summary     string                `json:"summary"`
	Security    []map[string][]string `json:"security"`
	Parameters  []parameter           `json:"parameters,omitempty"`
	RequestBody body                  `json:"requestBody,omitzero"`
	Responses   map[string]body       `json:"responses"`
}

type parameter struct {
	Name        string             `json:"name"`
	In          string             `json:"in"`
	Description string             `json:"description,omitzero"`
	Required    bool               `json:"required,omitzero"`
	Schema      *jsonschema.Schema `json:"schema"`
}

type body struct {
	Description string           `json:"description,omitzero"`
	Content     map[string]media `json:"content,omitempty"`
}

type media struct {
	Schema *jsonschema.Schema `json:"schema,omitzero"`
}

// openAPI serves the document, which is built when it is first asked for.
func (s *Server) openAPI() endpoint {
	e := answer(http.StatusOK, func(*http.Request) (*document, error) { return s.document() })
	e.reply.schema = nil
	return e
}

func describe(routes []route, version string) (doc *document, err error) {
	schemas := protocol.NewCatalog()
	doc = &document{OpenAPI: "3.1.0", Paths: map[string]map[string]operation{}}
	doc.Info.Title, doc.Info.Version = "harness-node", version
	for _, rt := range routes {
		if doc.Paths[rt.path] == nil {
			doc.Paths[rt.path] = map[string]operation{}
		}
		doc.Paths[rt.path][strings.ToLower(rt.method)] = rt.operation(schemas)
	}
	doc.Components.SecuritySchemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	doc.Components.Schemas, err = schemas.Schemas()
	return doc, err
}

func (rt route) operation(schemas *protocol.Catalog) operation {
	op := operation{
		ID: rt.name, Summary: rt.summary,
		Parameters:  rt.parameters(),
		RequestBody: rt.request.body("", schemas),
		Responses: map[string]body{
			strconv.Itoa(rt.status): rt.reply.body(http.StatusText(rt.status), schemas),
			"default":               jsonOf[client.Error]().body("A refusal or a failure", schemas),
		},
	}
	if !rt.public {
		op.Security = []map[string][]string{{"token": {}}}
	}
	return op
}

func (rt route) parameters() (list []parameter) {
	text := &jsonschema.Schema{Type: "string"}
	if strings.Contains(rt.path, "{id}") {
		list = append(list, parameter{Name: "id", In: "path", Required: true, Schema: text})
	}
	if rt.method != http.MethodGet {
		list = append(list, parameter{Name: "Idempotency-Key", In: "header", Description: "Makes the command safe to repeat", Schema: text})
	}
	for _, p := range rt.params {
		schema := &jsonschema.Schema{Type: p.kind}
		if p.kind == "array" {
			schema.Items = text
		}
		list = append(list, parameter{Name: p.name, In: "query", Description: p.description, Schema: schema})
	}
	return list
}

func (c content) body(description string, schemas *protocol.Catalog) body {
	b := body{Description: description}
	if c.schema != nil {
		b.Content = map[string]media{c.mediaType: {schemas.Refer(c.schema)}}
	} else if c.mediaType != "" {
		b.Content = map[string]media{c.mediaType: {}}
	}
	return b
}
