package registry_test

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/providertest"
	"harness-node/providers/registry"
)

// persist calls again after a transient error, as a session does, but only a few times.
func persist(t *testing.T, r *registry.Registry, req providers.Request) (err error) {
	for range 3 {
		_, err = r.Stream(t.Context(), &req, nil)
		if failed, ok := errors.AsType[*providers.Error](err); !ok || failed.Class != providers.Transient {
			break
		}
	}
	return err
}

func TestAModelThatReadsNoImagesGetsANoteInstead(t *testing.T) {
	image := events.Part{Type: events.PartBlob, MediaType: "image/png", Data: "iVBORw0KGgo="}
	attached := image
	attached.CallID = "c1"
	history := []events.Message{
		{Role: events.RoleUser, Parts: []events.Part{image}},
		{Role: events.RoleAssistant, Parts: []events.Part{{Type: events.PartToolCall, CallID: "c1", Name: "look", Arguments: jsontext.Value(`{}`)}}},
		{Role: events.RoleTool, Parts: []events.Part{{Type: events.PartToolResult, CallID: "c1", Content: events.NewText("[image]")}, attached}},
	}
	tools := []events.ToolSpec{{Name: "look", Schema: jsontext.Value(`{"type":"object"}`)}}
	for message, status := range map[string]int{
		"image input is not supported - hint: you may need to provide the mmproj": 500,
		"No endpoints found that support image input":                             404,
		"unknown variant `image_url`, expected `text`":                            400,
		"m is not a multimodal model":                                             400,
	} {
		notes := 0
		r := open(t, local(registry.ProviderConfig{}), site{answer: func(r providertest.Request) providertest.Reply {
			if bytes.Contains(r.Body, []byte(image.Data)) {
				return providertest.Reply{Status: status, Error: message}
			}
			notes = bytes.Count(r.Body, []byte("cannot read"))
			return providertest.Reply{Text: "ok"}
		}})
		if err := persist(t, r, providers.Request{Model: "local/m", Purpose: events.PurposeWork, Tools: tools, Messages: history}); err != nil || notes != 2 {
			t.Errorf("%s: got %v and %d notes", message, err, notes)
		}
		if !history[2].Has(events.PartBlob) || history[2].Parts[0].Content.String() != "[image]" {
			t.Fatal("the history was changed")
		}
	}
}

func TestAnEffortThatAModelLacksBecomesTheNearest(t *testing.T) {
	for _, c := range []struct{ asked, has, refusal string }{
		{"none", "low", `"thinking.type.disabled" is not supported for this model`},
		{"minimal", "low", "Thinking level MINIMAL is not supported for this model"},
		{"max", "high", "Unsupported value: 'max' is not supported with the 'm' model"},
		{"xhigh", "", `"m" does not support thinking`},
	} {
		r := open(t, local(registry.ProviderConfig{}), site{answer: func(r providertest.Request) providertest.Reply {
			if r.Effort != c.has {
				return providertest.Reply{Status: http.StatusBadRequest, Error: c.refusal}
			}
			return providertest.Reply{Text: "ok"}
		}})
		if err := persist(t, r, providers.Request{Model: "local/m", Purpose: events.PurposeWork, Effort: c.asked, Messages: []events.Message{events.UserMessage("hi")}}); err != nil {
			t.Errorf("%s: %v", c.asked, err)
		}
	}
}

func TestOutputOfABrokenStreamIsCounted(t *testing.T) {
	broken := providertest.Reply{Text: strings.Repeat("word", 1000), Cut: true, Usage: &providertest.Usage{Input: 50, Output: 1}}
	reply, _ := call(open(t, registry.Config{}, always(broken)), "anthropic/claude-sonnet-5-5", "hi")
	if u := reply.Usage; u.Input != 50 || u.Output != 1000 || !u.Estimated {
		t.Errorf("got %+v", u)
	}
}

func TestAnthropicGetsItsKeyOnceAndAGatewayInBothHeaders(t *testing.T) {
	for baseURL, want := range map[string]string{"": "", "http://127.0.0.1": "a-key"} {
		var header http.Header
		config := registry.Config{Providers: map[string]registry.ProviderConfig{"anthropic": {BaseURL: baseURL}}}
		call(open(t, config, site{answer: func(r providertest.Request) providertest.Reply {
			header = r.Header
			return providertest.Reply{Text: "ok"}
		}}), "anthropic/m", "hi")
		if header.Get("Authorization") != "Bearer a-key" || header.Get("X-Api-Key") != want {
			t.Errorf("%q got %v", baseURL, header)
		}
	}
}
