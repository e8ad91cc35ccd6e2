package workspace

import (
	"maps"
	"sync"
	"weak"
)

// weakMap finds values by their digests until the garbage collector takes them. The zero value
// is empty, and a nil one stays so.
type weakMap[T any] struct {
	mu     sync.Mutex
	values map[digest]weak.Pointer[T]
}

func (w *weakMap[T]) find(id digest) *T {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.values[id].Value()
}

func (w *weakMap[T]) put(id digest, value *T) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.values == nil {
		w.values = map[digest]weak.Pointer[T]{}
	}
	w.values[id] = weak.Make(value)
}

// sweep forgets the digests whose values are gone.
func (w *weakMap[T]) sweep() {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.values, func(_ digest, value weak.Pointer[T]) bool { return value.Value() == nil })
}
