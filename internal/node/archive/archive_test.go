package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"harness-node/events"
)

type memory struct{ bytes.Buffer }

func (m *memory) ReadAt(p []byte, at int64) (int, error) {
	return bytes.NewReader(m.Bytes()).ReadAt(p, at)
}

// content is a session's signals and objects.
type content struct {
	Signals []string
	Objects map[string]string
}

var first, second = events.SessionIDFor("first"), events.SessionIDFor("second")

func write(t testing.TB, w *Writer, id string, c content) {
	for i, text := range c.Signals {
		line, err := events.Event{SessionID: id, Seq: uint64(i + 1), Body: &events.SignalReceived{Text: text}}.MarshalJSON()
		if err := errors.Join(err, w.Event(id, line)); err != nil {
			t.Fatal(err)
		}
	}
	for name, data := range c.Objects {
		if err := w.Object(name, []byte(data)); err != nil {
			t.Fatal(err)
		}
	}
}

func pack(t testing.TB, sessions map[string]content, withdrawn string) []byte {
	var out bytes.Buffer
	w := NewWriter(&out)
	for id, c := range sessions {
		if write(t, w, id, c); id == withdrawn {
			if err := w.Withdraw(id); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func unpack(data []byte) (map[string]content, error) {
	read, err := Read(bytes.NewReader(data), new(memory))
	if err != nil {
		return nil, err
	}
	all := map[string]content{}
	for _, s := range read.Sessions {
		c := content{Objects: map[string]string{}}
		for e, err := range s.Events() {
			if err != nil {
				return nil, invalid(err)
			}
			if signal, ok := e.Body.(*events.SignalReceived); ok {
				c.Signals = append(c.Signals, signal.Text)
			}
		}
		for _, name := range s.Objects() {
			data, err := s.GetObject(context.Background(), s.ID, name)
			if err != nil {
				return nil, err
			}
			c.Objects[name] = string(data)
		}
		all[s.ID] = c
	}
	return all, err
}

var small = map[string]content{
	first:  {[]string{"one", "two\nlines"}, map[string]string{"../odd name": "\x00\xff", "blank": ""}},
	second: {[]string{"three"}, map[string]string{}},
}

func TestSessionsComeBackAsWritten(t *testing.T) {
	long := strings.Repeat("x", partBytes)
	for _, want := range []map[string]content{{}, small, {first: {[]string{long, "short", long, "last"}, map[string]string{"large": long}}}} {
		got, err := unpack(pack(t, want, ""))
		if err != nil || !cmp.Equal(want, got) {
			t.Errorf("%v\n%.500s", err, cmp.Diff(want, got))
		}
	}
}

func TestWithdrawnSessionIsLeftOut(t *testing.T) {
	got, err := unpack(pack(t, small, first))
	if want := (map[string]content{second: small[second]}); err != nil || !cmp.Equal(want, got) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNoCutOrFlippedBitGoesUnnoticed(t *testing.T) {
	whole := pack(t, small, "")
	for i := range whole {
		if _, err := unpack(whole[:i]); !errors.Is(err, ErrInvalid) {
			t.Fatalf("cut at %d of %d: %v", i, len(whole), err)
		}
		flipped := bytes.Clone(whole)
		flipped[i] ^= 4
		if got, err := unpack(flipped); err == nil && !cmp.Equal(small, got) {
			t.Fatalf("a flip in byte %d changed the content", i)
		}
	}
}

func TestAnEventOfCountlessPartsIsRefusedUndecoded(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out)
	line := `{"type":"message","message":{"parts":[` + strings.Repeat("{},", 200_000) + `{}]}}`
	if err := errors.Join(w.entry(first+"/events/1", []byte(line)), w.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := unpack(out.Bytes()); !errors.Is(err, ErrTooLarge) {
		t.Errorf("reading: %v", err)
	}
	if err := NewWriter(io.Discard).Event(first, []byte(line)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("writing: %v", err)
	}
	// What a model writes cannot stop a backup.
	if err := NewWriter(io.Discard).Event(first, []byte(strings.Replace(line, "parts", "arguments", 1))); err != nil {
		t.Errorf("writing a call's arguments: %v", err)
	}
}

func zip(plain []byte) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

func TestMalformedArchivesAreRefused(t *testing.T) {
	const current = formatPrefix + "1"
	for _, c := range []struct {
		format  string
		entries []tar.Header
		want    string
	}{
		{"some other tar file", nil, "neither an export nor a backup"},
		{formatPrefix + "999", nil, "newer"},
		{current, nil, "cut short"},
		{current, []tar.Header{{Name: "../etc/events/1"}}, "does not belong"},
		{current, []tar.Header{{Name: first + "/objects/link", Typeflag: tar.TypeSymlink}}, "does not belong"},
		{current, []tar.Header{{Name: first + "/objects/a"}, {Name: first + "/objects/a"}}, "does not belong"},
		{current, []tar.Header{{Name: first + "/objects/a"}, {Name: first + "/events/1"}}, "does not belong"},
		{current, []tar.Header{{Name: first + "/events/1"}, {Name: second + "/events/1"}, {Name: first + "/events/2"}}, "does not belong"},
		{current, []tar.Header{{Name: first + "/objects/a", Size: maxEntryBytes + 1}}, "more than 256 MiB"},
	} {
		var plain bytes.Buffer
		w := tar.NewWriter(&plain)
		_ = w.WriteHeader(&tar.Header{Name: formatEntry, Size: int64(len(c.format))})
		_, _ = io.WriteString(w, c.format)
		for _, header := range c.entries {
			_ = w.WriteHeader(&header)
		}
		if _, err := unpack(zip(plain.Bytes())); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: error = %v, want %q", c.entries, err, c.want)
		}
	}
}

// FuzzRead changes the tar stream, since the checksum would stop any change to the zipped one.
func FuzzRead(f *testing.F) {
	zipped, err := gzip.NewReader(bytes.NewReader(pack(f, small, second)))
	if err != nil {
		f.Fatal(err)
	}
	plain, _ := io.ReadAll(zipped)
	f.Add(plain)
	f.Fuzz(func(t *testing.T, plain []byte) {
		sessions, err := unpack(zip(plain))
		if err != nil && !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrTooLarge) {
			t.Fatalf("an error of no known kind: %v", err)
		}
		for id := range sessions {
			if !events.ValidSessionID(id) {
				t.Fatalf("accepted the ID %q", id)
			}
		}
	})
}
