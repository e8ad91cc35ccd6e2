// Package webhooks tells other programs what has happened, by the Standard Webhooks protocol.
//
// The journal is the queue. Each webhook has a row in a shared table, with a cursor that moves
// only past what has been delivered, and with the one node that delivers at present. So a notice
// outlasts any outage, sessions never wait for a receiver, and receivers never wait for each other.
package webhooks

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"harness-node/client"
	"harness-node/events"
	"harness-node/events/journal"
)

// Progress is how far one webhook has been told.
type Progress struct {
	// Node delivers, for as long as it is alive. Empty means that any may take over.
	Node   events.NodeID `json:"node,omitzero"`
	Cursor string        `json:"cursor"`
	// Batches are those that have had work since they were last done, with the status last seen.
	Batches map[string]client.BatchStatus `json:"batches,omitempty"`
	// Refused are the notices behind the cursor that are still to be delivered.
	Refused []subject `json:"refused,omitempty"`
}

func (p Progress) clone() Progress {
	p.Batches, p.Refused = maps.Clone(p.Batches), slices.Clone(p.Refused)
	return p
}

// Batches tells of batches. Status is asked of each unfinished one in every round.
type Batches interface {
	Get(ctx context.Context, id string) (client.Batch, error)
	Status(ctx context.Context, id string) (client.BatchStatus, error)
}

// Service delivers a node's share of the notices. Its fields are set before Start.
type Service struct {
	Node    events.NodeID
	Alive   func(events.NodeID) bool
	Journal *journal.Journal
	Table   *journal.Table[Progress]
	Session func(ctx context.Context, id string) (*events.Session, error)
	Batches Batches
	Log     *slog.Logger

	mu      sync.Mutex
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Enrol gives each new receiver a cursor, so that it misses nothing from now on.
func (s *Service) Enrol(ctx context.Context, receivers []Receiver) error {
	for _, r := range receivers {
		err := s.Table.Update(ctx, r.key(), func(old *Progress) (*Progress, error) {
			if old != nil {
				return old, nil
			}
			end, err := s.Journal.End(ctx)
			return &Progress{Cursor: end}, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Start delivers to these enrolled receivers, in place of any before. The caller must call Stop.
func (s *Service) Start(receivers []Receiver) {
	s.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	for _, r := range receivers {
		c := &courier{Service: s, to: r}
		s.running.Go(func() { c.run(ctx) })
	}
}

// Stop leaves the rest to other nodes, or to the next Start.
func (s *Service) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
	}
	s.running.Wait()
}
