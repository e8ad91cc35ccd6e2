package session

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// applyVersion has to be raised when Apply comes to give another state for the same
// events. A change to the fields of State needs nothing, since the stamp covers those.
const applyVersion = 5

// stamp is the first line of a snapshot. It names the code that made the state.
var stamp = sync.OnceValue(func() []byte { return stampOf(applyVersion, reflect.TypeFor[State]()) })

// Snapshot encodes the state. Equal states give equal bytes.
func (s *State) Snapshot() ([]byte, error) {
	buf := bytes.NewBuffer(bytes.Clone(stamp()))
	err := json.MarshalWrite(buf, s, json.Deterministic(true))
	return buf.Bytes(), err
}

// IsCurrent reports whether this version of the code made a snapshot. Any other says
// nothing about the state that this version gives for the same events.
func IsCurrent(snapshot []byte) bool { return bytes.HasPrefix(snapshot, stamp()) }

// Restore decodes a snapshot. It reports false for one that is not current or cannot be
// read; a snapshot only saves time, so the caller replays the journal from its start.
func Restore(snapshot []byte) (*State, bool) {
	data, current := bytes.CutPrefix(snapshot, stamp())
	state := new(State)
	return state, current && json.Unmarshal(data, state) == nil
}

func stampOf(version int, state reflect.Type) []byte {
	shape := sha256.New()
	describe(shape, state, map[reflect.Type]bool{})
	return fmt.Appendf(nil, "state %d %x\n", version, shape.Sum(nil)[:8])
}

// describe writes the name, tag and kind of every field that t reaches. Types of other
// modules are only named, so that a new Go release does not outdate every snapshot.
func describe(out io.Writer, t reflect.Type, seen map[reflect.Type]bool) {
	if t.PkgPath() != "" && !strings.HasPrefix(t.PkgPath(), "harness-node/") || seen[t] {
		fmt.Fprint(out, t.Name(), ";")
		return
	}
	fmt.Fprint(out, t.Kind(), ";")
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		describe(out, t.Elem(), seen)
	case reflect.Struct:
		seen[t] = true
		for field := range t.Fields() {
			fmt.Fprint(out, field.Name, field.Tag, ":")
			describe(out, field.Type, seen)
		}
		fmt.Fprint(out, "end;")
	}
}
