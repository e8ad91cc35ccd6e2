package commands

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/tools/picture"
)

// The limits on what a prompt may hold.
const (
	maxPromptBytes = 16 << 20
	maxParts       = 100
	maxImageBytes  = 20 << 20
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// inputOf checks a prompt, and drops its blank text, which providers refuse.
func inputOf(p client.Prompt) (input events.InputQueued, err error) {
	input = events.InputQueued{Delivery: cmp.Or(p.Delivery, events.DeliverSteer), Model: p.Model}
	if input.Delivery != events.DeliverSteer && input.Delivery != events.DeliverNextTurn {
		return input, request.Invalid("delivery: must be %q or %q", events.DeliverSteer, events.DeliverNextTurn)
	}
	if len(p.Parts) > maxParts {
		return input, refusal.New(refusal.TooLarge, "parts: must be at most %d, not %d", maxParts, len(p.Parts))
	}
	textBytes := 0
	for i, part := range p.Parts {
		if part, err = checkPart(fmt.Sprintf("parts[%d]", i), part); err != nil {
			return input, err
		}
		if part.Type == events.PartBlob || strings.TrimSpace(part.Text.String()) != "" {
			input.Parts = append(input.Parts, part)
			textBytes += part.Text.Len()
		}
	}
	if len(input.Parts) == 0 {
		return input, request.Invalid("parts: must hold some text or an image")
	}
	return input, request.CheckSize("parts", textBytes, maxPromptBytes)
}

// checkPart accepts text and images. Anything else could pass for the model's or a tool's words.
func checkPart(field string, part events.Part) (events.Part, error) {
	switch part.Type {
	case events.PartText:
		if !reflect.DeepEqual(part, events.Part{Type: part.Type, Text: part.Text}) {
			return part, request.Invalid("%s: a text part holds only type and text", field)
		}
		return part, nil
	case events.PartBlob:
		if !reflect.DeepEqual(part, events.Part{Type: part.Type, MediaType: part.MediaType, Data: part.Data}) {
			return part, request.Invalid("%s: a blob part holds only type, media_type and data", field)
		}
		return checkImage(field, part)
	}
	return part, request.Invalid("%s.type: must be %q or %q", field, events.PartText, events.PartBlob)
}

// checkImage keeps out what a provider would refuse, in this request and in every later one.
func checkImage(field string, part events.Part) (events.Part, error) {
	if !slices.Contains(imageTypes, part.MediaType) {
		return part, request.Invalid("%s.media_type: must be one of %s", field, strings.Join(imageTypes, ", "))
	}
	image, err := base64.StdEncoding.DecodeString(part.Data)
	if err != nil {
		return part, request.Invalid("%s.data: must be standard base64: %v", field, err)
	}
	if err := request.CheckSize(field+".data", len(image), maxImageBytes); err != nil {
		return part, err
	}
	if part, _, err = picture.Fit(image); err != nil {
		return part, request.Invalid("%s.data: %v", field, err)
	}
	return part, nil
}
