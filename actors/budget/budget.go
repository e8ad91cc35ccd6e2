// Package budget holds sessions on any number of nodes to the limits that they share:
// dollars, and how many may work at once.
//
// Each limit has one row in a shared table, in which every node keeps a share of its own.
// A node adds to its share by a compare-and-set of the whole row, so two nodes never both
// take the last of anything. Nothing has to be cleaned up after a node that dies: its
// sessions no longer count as running, and its calls in flight count as spent.
package budget

import (
	"fmt"
	"maps"

	"harness-node/events"
	"harness-node/internal/util/words"
)

// Limit is one that several sessions share.
type Limit struct {
	// Name is that of its row. A limit that starts afresh, as a day's does, takes a new one.
	Name string
	// Title names it in a sentence, as in "batch night".
	Title string
	// MaxUSD and MaxRunning are zero for no limit. Spend is counted in any case.
	MaxUSD     float64
	MaxRunning int
	// Closed, if set, is why no session may start and no call be made.
	Closed *events.Waiting
}

// Row is how much of a limit is used. This file is the pure part, which reads and changes one.
type Row struct {
	Shares map[events.NodeID]Share `json:"shares"`
	// StoppedAt is the MaxUSD that a call did not fit into, with no other in flight.
	StoppedAt float64 `json:"stopped_at,omitzero"`
}

// Share is what one run of a node has used. It holds totals, so writing it twice changes nothing.
type Share struct {
	SpentUSD float64 `json:"spent_usd,omitzero"`
	// Calls counts those that have begun. InFlight counts those that have not ended, and ReservedUSD is their likely cost.
	Calls       int     `json:"calls,omitzero"`
	InFlight    int     `json:"in_flight,omitzero"`
	ReservedUSD float64 `json:"reserved_usd,omitzero"`
	Running     int     `json:"running,omitzero"`
}

func (s Share) plus(t Share) Share {
	s = Share{s.SpentUSD + t.SpentUSD, s.Calls + t.Calls, s.InFlight + t.InFlight, s.ReservedUSD + t.ReservedUSD, s.Running + t.Running}
	if s.InFlight == 0 { // or rounding would leave a trace
		s.ReservedUSD = 0
	}
	return s
}

// stopped is what remains of a share once its node is gone.
func (s Share) stopped() Share { return Share{SpentUSD: s.SpentUSD + s.ReservedUSD, Calls: s.Calls} }

func (s Share) meanCall() float64 { return (s.SpentUSD + s.ReservedUSD) / float64(max(1, s.Calls)) }

// others adds up the shares of every node but self.
func (r *Row) others(self events.NodeID, alive func(events.NodeID) bool) (sum Share) {
	if r == nil {
		return sum
	}
	for node, share := range r.Shares {
		switch {
		case node == self:
		case share.InFlight+share.Running > 0 && alive(node):
			sum = sum.plus(share)
		default:
			sum = sum.plus(share.stopped())
		}
	}
	return sum
}

// Settled is the row as a backup keeps it, with no node's name and nothing under way.
func (r *Row) Settled() *Row {
	if r == nil {
		return nil
	}
	all := r.others("", func(events.NodeID) bool { return false })
	return &Row{Shares: map[events.NodeID]Share{"restored": all}, StoppedAt: r.StoppedAt}
}

// with returns the row with these values, which is the same row if it has them already.
func (r *Row) with(node events.NodeID, share Share, stoppedAt float64) *Row {
	if r == nil {
		return &Row{map[events.NodeID]Share{node: share}, stoppedAt}
	}
	if stoppedAt = max(stoppedAt, r.StoppedAt); r.Shares[node] == share && r.StoppedAt == stoppedAt {
		return r
	}
	shares := maps.Clone(r.Shares)
	shares[node] = share
	return &Row{shares, stoppedAt}
}

// closed says why nothing may start under the limit, or is nil. A cap stays closed until it is raised.
func (l Limit) closed(row *Row, used Share) *events.Waiting {
	if l.Closed != nil || l.MaxUSD == 0 || row == nil || l.MaxUSD > row.StoppedAt {
		return l.Closed
	}
	detail := fmt.Sprintf("%s has spent %s of %s, and the next call would not fit", l.Title, words.Dollars(used.SpentUSD), words.Dollars(l.MaxUSD))
	return &events.Waiting{For: events.WaitBudget, Detail: detail}
}

// margin is how many times its likely cost a call in flight is counted. An estimate can be far
// off, and many calls can be off together. So fewer run at once as the cap comes near, and the
// last ones run alone.
const margin = 4

type verdict int

const (
	granted verdict = iota
	// notYet means that the claim may fit once what is under way has ended.
	notYet
	refused
)

// judge says whether claim may be added to what is used of the limit.
func (l Limit) judge(used, claim Share) verdict {
	switch left := l.MaxUSD - used.SpentUSD; {
	case claim.Running > 0 && l.MaxRunning > 0 && used.Running >= l.MaxRunning:
		return notYet
	case claim.Calls == 0 || l.MaxUSD == 0:
		return granted
	case used.InFlight == 0 && claim.ReservedUSD > left:
		return refused
	case used.InFlight > 0 && margin*(max(used.ReservedUSD, float64(used.InFlight)*used.meanCall())+claim.ReservedUSD) > left:
		return notYet
	}
	return granted
}
