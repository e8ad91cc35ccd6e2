package api

import (
	"context"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"harness-node/client"
	"harness-node/internal/api/protocol"
	"harness-node/internal/node/commands"
)

//go:generate go test ./protocol -run TestTheCommentsAreCurrent -update
//go:generate go test ./bus -run TestTheDocumentIsCurrent -update

type document struct {
	OpenAPI string `json:"openapi"`
	Info    struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	} `json:"info"`
	Paths      map[string]map[string]operation `json:"paths"`
	Webhooks   map[string]map[string]operation `json:"webhooks"`
	Components struct {
		Schemas         map[string]*jsonschema.Schema `json:"schemas"`
		SecuritySchemes map[string]map[string]string  `json:"securitySchemes"`
	} `json:"components"`
}

type operation struct {
	ID          string                `json:"operationId"`
	Summary     string                `json:"summary"`
	Description string                `json:"description"`
	Security    []map[string][]string `json:"security"`
	Parameters  []parameter           `json:"parameters,omitempty"`
	RequestBody body                  `json:"requestBody,omitzero"`
	Responses   map[string]body       `json:"responses"`
}

type parameter struct {
	Name        string             `json:"name"`
	In          commands.Place     `json:"in"`
	Description string             `json:"description,omitzero"`
	Required    bool               `json:"required,omitzero"`
	Schema      *jsonschema.Schema `json:"schema"`
}

type body struct {
	Description string           `json:"description,omitzero"`
	Required    bool             `json:"required,omitzero"`
	Content     map[string]media `json:"content,omitempty"`
}

type media struct {
	Schema *jsonschema.Schema `json:"schema,omitzero"`
}

// withOpenAPI adds the route of the OpenAPI document, which describes the table and itself.
// The document is built when it is first asked for.
func withOpenAPI(table []commands.Command, version string) []commands.Command {
	build := sync.OnceValues(func() (*document, error) { return describe(table, version) })
	self := commands.Command{
		Summary: "Describe this API", Role: commands.Viewer,
		Route:   commands.Route{Method: http.MethodGet, Path: "/openapi.json", Status: http.StatusOK, OperationID: "openapi"},
		Handler: commands.Report(func(context.Context) (*document, error) { return build() }),
	}
	self.Reply.Type = nil // OpenAPI's own schema is not ours to give
	table = append(table, self)
	return table
}

func describe(table []commands.Command, version string) (doc *document, err error) {
	schemas := protocol.NewCatalog()
	doc = &document{OpenAPI: "3.1.0", Paths: map[string]map[string]operation{}}
	doc.Info.Title, doc.Info.Version = "harness-node", version
	for _, c := range table {
		if doc.Paths[c.Route.Path] == nil {
			doc.Paths[c.Route.Path] = map[string]operation{}
		}
		doc.Paths[c.Route.Path][strings.ToLower(c.Route.Method)] = operationOf(c, schemas)
	}
	doc.Components.SecuritySchemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	notice := commands.Content{MediaType: commands.JSONType, Type: reflect.TypeFor[client.Notice]()}
	doc.Webhooks = map[string]map[string]operation{"notice": {"post": {
		ID: "notice", Summary: "Receive a notice", Description: "It is signed as Standard Webhooks says, and may come more than once.",
		RequestBody: bodyOf(notice, "", schemas), Responses: map[string]body{"2XX": {Description: "The notice is delivered"}},
	}}}
	doc.Components.Schemas, err = schemas.Schemas()
	return doc, err
}

func operationOf(c commands.Command, schemas *protocol.Catalog) operation {
	failure := commands.Content{MediaType: commands.JSONType, Type: reflect.TypeFor[client.Error]()}
	op := operation{
		ID: c.Route.OperationID, Summary: c.Summary,
		Parameters:  parametersOf(c, schemas),
		RequestBody: bodyOf(c.Request.Body, "", schemas),
		Responses: map[string]body{
			strconv.Itoa(c.Route.Status): bodyOf(c.Reply, http.StatusText(c.Route.Status), schemas),
			"default":                    bodyOf(failure, "A refusal or a failure", schemas),
		},
	}
	op.RequestBody.Required = op.RequestBody.Content != nil
	if op.Description = "It needs no token."; c.Role != commands.Anyone {
		op.Description = "It needs at least the role " + string(c.Role) + "."
		op.Security = []map[string][]string{{"token": {}}}
	}
	return op
}

// parametersOf leaves out the headers of a GET. An idempotency key means nothing
// there, and Last-Event-ID is a part of server-sent events that clients set themselves.
func parametersOf(c commands.Command, schemas *protocol.Catalog) (list []parameter) {
	for _, p := range c.Request.Params {
		if p.In == "" || p.In == commands.InHeader && c.Route.Method == http.MethodGet {
			continue
		}
		schema := schemas.Refer(p.Field.Type)
		if schema.Type == "object" { // a query has it as NAME=VALUE, any number of times
			schema = schemas.Refer(reflect.TypeFor[[]string]())
		}
		list = append(list, parameter{Name: p.Name, In: p.In, Description: p.Description, Required: p.In == commands.InPath, Schema: schema})
	}
	return list
}

func bodyOf(c commands.Content, description string, schemas *protocol.Catalog) body {
	b := body{Description: description}
	if c.Type != nil {
		b.Content = map[string]media{c.MediaType: {schemas.Refer(c.Type)}}
	} else if c.MediaType != "" {
		b.Content = map[string]media{c.MediaType: {}}
	}
	return b
}
