package backlog

import (
	"slices"
	"unique"

	"harness-node/events"
)

// line is the sessions of one payer.
type line struct {
	payer events.Payer
	// ready are those that want a place, in the order in which they get one.
	ready []*item
	// kinds counts them by their needs.
	kinds map[unique.Handle[needs]]int
	// size counts all of them, places those with a place here, and begun those that have had one anywhere.
	size, places, begun int
	// blocked counts those that come after a goal which has not ended. They are kept out of ready.
	blocked int
	// occupied counts those that are at work anywhere or soon will be again, such as the sessions of a dead node.
	occupied int
	lastTurn uint64
}

func newLine(payer events.Payer) *line {
	return &line{payer: payer, kinds: map[unique.Handle[needs]]int{}}
}

// tallyReady puts an item in its place or, if n is -1, takes it out.
func (l *line) tallyReady(it *item, n int) {
	switch i, _ := slices.BinarySearchFunc(l.ready, it, order); {
	case n > 0:
		l.ready = slices.Insert(l.ready, i, it)
	case i < len(l.ready)/2: // most leave near the front, so the front moves up
		copy(l.ready[1:], l.ready[:i])
		l.ready[0], l.ready = nil, l.ready[1:]
	default:
		l.ready = slices.Delete(l.ready, i, i+1)
	}
	kind := it.want().needs
	if l.kinds[kind] += n; l.kinds[kind] == 0 {
		delete(l.kinds, kind)
	}
}
