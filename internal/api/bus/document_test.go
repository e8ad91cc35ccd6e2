package bus

import (
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nats.go/micro"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
	"harness-node/internal/api/protocol"
	"harness-node/internal/node"
	"harness-node/internal/node/commands"
	"harness-node/internal/util/must"
)

// These types are the parts of AsyncAPI 3 that the document uses.
type (
	document struct {
		AsyncAPI           string               `json:"asyncapi"`
		Info               map[string]string    `json:"info"`
		DefaultContentType string               `json:"defaultContentType"`
		Channels           map[string]channel   `json:"channels"`
		Operations         map[string]operation `json:"operations"`
		Components         struct {
			Messages map[string]message            `json:"messages"`
			Schemas  map[string]*jsonschema.Schema `json:"schemas"`
		} `json:"components"`
	}
	channel struct {
		// Address is absent for a reply, which goes where the request says.
		Address    string               `json:"address,omitzero"`
		Parameters map[string]parameter `json:"parameters,omitempty"`
		Messages   map[string]ref       `json:"messages"`
	}
	parameter struct {
		Description string `json:"description"`
		Default     string `json:"default,omitzero"`
	}
	operation struct {
		Action  string         `json:"action"`
		Summary string         `json:"summary"`
		Channel ref            `json:"channel"`
		Reply   map[string]ref `json:"reply,omitempty"`
	}
	message struct {
		Summary     string             `json:"summary,omitzero"`
		ContentType string             `json:"contentType,omitzero"`
		Headers     *jsonschema.Schema `json:"headers,omitzero"`
		Payload     *jsonschema.Schema `json:"payload"`
	}
	ref struct {
		Ref string `json:"$ref"`
	}
)

var parameters = map[string]parameter{
	"prefix":  {"The node's nats.prefix", journal.DefaultPrefix},
	"session": {Description: "A session's ID"},
	"type":    {Description: "The event's type, which may be several tokens"},
}

// describe makes the document from the commands and the Go types of their bodies.
func describe() *document {
	schemas := protocol.NewCatalog()
	d := &document{
		AsyncAPI: "3.0.0", Info: map[string]string{"title": serviceName, "version": interfaceVersion},
		DefaultContentType: "application/json", Channels: map[string]channel{}, Operations: map[string]operation{},
	}
	d.Components.Messages = messages(schemas)
	for _, c := range busCommands() {
		subject, _ := c.Subject()
		reply := c.Name + "_reply"
		d.Components.Messages[c.Name] = message{Payload: schemas.Request(c.Request)}
		d.Components.Messages[reply] = replyOf(c.Reply, schemas)
		d.receive(c.Name, c.Summary, d.channel(c.Name, subject, c.Name), d.channel(reply, "", reply, "error"))
	}
	d.receive("queue", "Hold a goal until a node has room", d.channel("queue", queueSubject, "submit"), d.channel("queue_reply", "", "queue_reply"))
	d.send("events", "Each event, once it is stored", "events.{session}.{type}", "event", "large_event")
	d.send("live", "Text as the model writes it", "live.{session}", "delta")
	d.send("rejected", "What the queue set aside", rejectedSubject, "rejection")
	d.Components.Schemas = must.Get(schemas.Schemas())
	return d
}

// messages are those that belong to no one command.
func messages(schemas *protocol.Catalog) map[string]message {
	text := &jsonschema.Schema{Type: "string"}
	return map[string]message{
		"event": {Payload: schemas.Refer(reflect.TypeFor[events.Event]())},
		"large_event": {
			Summary: "The envelope of an event that is too large for a message. GET /event has all of it",
			Payload: &jsonschema.Schema{Type: "object", Required: []string{"type", "session_id", "seq", "time", "event_object", "event_bytes"}},
		},
		"delta":       {Payload: schemas.Refer(reflect.TypeFor[events.Delta]())},
		"rejection":   {Payload: schemas.Refer(reflect.TypeFor[Rejection]())},
		"queue_reply": {Summary: "JetStream's acknowledgement", Payload: schemas.Refer(reflect.TypeFor[jetstream.PubAck]())},
		"error": {
			Headers: &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{micro.ErrorCodeHeader: text, micro.ErrorHeader: text}},
			Payload: schemas.Refer(reflect.TypeFor[client.Error]()),
		},
	}
}

func replyOf(c commands.Content, schemas *protocol.Catalog) message {
	switch {
	case c.Page != nil:
		return message{Payload: schemas.Merge(c.Page)}
	case c.Type != nil:
		return message{Payload: schemas.Refer(c.Type)}
	case c.MediaType != "":
		return message{ContentType: c.MediaType, Payload: &jsonschema.Schema{Type: "string"}}
	}
	return message{Payload: schemas.Merge(reflect.TypeFor[commands.Nothing]())}
}

func busCommands() []commands.Command {
	return slices.DeleteFunc(commands.Table(new(node.Node)), func(c commands.Command) bool {
		_, onBus := c.Subject()
		return !onBus
	})
}

func (d *document) channel(name, subject string, messages ...string) ref {
	c := channel{Parameters: map[string]parameter{}, Messages: map[string]ref{}}
	if subject != "" {
		c.Address = "{prefix}." + subject
	}
	for key, p := range parameters {
		if strings.Contains(c.Address, "{"+key+"}") {
			c.Parameters[key] = p
		}
	}
	for _, m := range messages {
		c.Messages[m] = ref{"#/components/messages/" + m}
	}
	d.Channels[name] = c
	return ref{"#/channels/" + name}
}

func (d *document) receive(name, summary string, request, reply ref) {
	d.Operations[name] = operation{"receive", summary, request, map[string]ref{"channel": reply}}
}

func (d *document) send(name, summary, subject string, messages ...string) {
	d.Operations[name] = operation{Action: "send", Summary: summary, Channel: d.channel(name, subject, messages...)}
}
