package node

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/refusal"
	"harness-node/internal/sandbox/tools/picture"
)

// The limits on what a command may hold.
const (
	// MaxRequestBytes bounds a command's JSON, on any transport.
	MaxRequestBytes = 32 << 20
	maxPromptBytes  = 16 << 20
	maxParts        = 100
	maxImageBytes   = 20 << 20
	maxLabels       = 64
	maxLabelBytes   = 1024
	maxKeyBytes     = 256
	maxNameBytes    = 256
	maxPathBytes    = 4096
	maxNoteBytes    = 64 << 10
)

var (
	imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}
	labelName  = regexp.MustCompile(`^[\pL\pN_][\pL\pN_./:-]{0,127}$`)
)

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func noSession(id string) error { return refusal.New(refusal.NotFound, "no session %.80q", id) }

// checkID lets no malformed ID near a subject or a path.
func checkID(id string) error {
	if !events.ValidSessionID(id) {
		return noSession(id)
	}
	return nil
}

func checkSize(field string, size, limit int) error {
	if size > limit {
		return refusal.New(refusal.TooLarge, "%s: must be at most %d bytes, not %d", field, limit, size)
	}
	return nil
}

// checkLine accepts a short, single line of text.
func checkLine(field, text string, limit int) error {
	switch {
	case len(text) > limit:
		return invalid("%s: must be at most %d bytes, not %d", field, limit, len(text))
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return invalid("%s: must be UTF-8 without control characters", field)
	}
	return nil
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return invalid("labels: must be at most %d, not %d", maxLabels, len(labels))
	}
	for name, value := range labels {
		if !labelName.MatchString(name) {
			return invalid(`labels: the name %.140q must be 1 to 128 letters, digits and "_./:-"`, name)
		}
		if err := checkLine("labels."+name, value, maxLabelBytes); err != nil {
			return err
		}
	}
	return nil
}

// inputOf checks a prompt, and drops its blank text, which providers refuse.
func inputOf(p client.Prompt) (input events.InputQueued, err error) {
	input = events.InputQueued{Delivery: cmp.Or(p.Delivery, events.DeliverSteer), Model: p.Model}
	if input.Delivery != events.DeliverSteer && input.Delivery != events.DeliverNextTurn {
		return input, invalid("delivery: must be %q or %q", events.DeliverSteer, events.DeliverNextTurn)
	}
	if len(p.Parts) > maxParts {
		return input, refusal.New(refusal.TooLarge, "parts: must be at most %d, not %d", maxParts, len(p.Parts))
	}
	textBytes := 0
	for i, part := range p.Parts {
		if part, err = admitPart(fmt.Sprintf("parts[%d]", i), part); err != nil {
			return input, err
		}
		if part.Type == events.PartBlob || strings.TrimSpace(part.Text.String()) != "" {
			input.Parts = append(input.Parts, part)
			textBytes += part.Text.Len()
		}
	}
	if len(input.Parts) == 0 {
		return input, invalid("parts: must hold some text or an image")
	}
	return input, checkSize("parts", textBytes, maxPromptBytes)
}

// admitPart accepts text and images. Anything else could pass for the model's or a tool's words.
func admitPart(field string, part events.Part) (events.Part, error) {
	switch part.Type {
	case events.PartText:
		if !reflect.DeepEqual(part, events.Part{Type: part.Type, Text: part.Text}) {
			return part, invalid("%s: a text part holds only type and text", field)
		}
		return part, nil
	case events.PartBlob:
		if !reflect.DeepEqual(part, events.Part{Type: part.Type, MediaType: part.MediaType, Data: part.Data}) {
			return part, invalid("%s: a blob part holds only type, media_type and data", field)
		}
		return admitImage(field, part)
	}
	return part, invalid("%s.type: must be %q or %q", field, events.PartText, events.PartBlob)
}

// admitImage keeps out what a provider would refuse, in this request and in every later one.
func admitImage(field string, part events.Part) (events.Part, error) {
	if !slices.Contains(imageTypes, part.MediaType) {
		return part, invalid("%s.media_type: must be one of %s", field, strings.Join(imageTypes, ", "))
	}
	image, err := base64.StdEncoding.DecodeString(part.Data)
	if err != nil {
		return part, invalid("%s.data: must be standard base64: %v", field, err)
	}
	if err := checkSize(field+".data", len(image), maxImageBytes); err != nil {
		return part, err
	}
	if part, _, err = picture.Fit(image); err != nil {
		return part, invalid("%s.data: %v", field, err)
	}
	return part, nil
}
