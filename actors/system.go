package actors

import (
	"log/slog"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
)

// newActorSystem fits protoactor's defaults to a node.
func newActorSystem() *actor.ActorSystem {
	// protoactor logs the messages that it cannot deliver, prompts and all.
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))

	// Its registry has 1,024 maps of 32 shards each: 3 MB of pointers, which every collection
	// would follow. One map is plenty, and the system's own two processes move into it.
	registry := system.ProcessRegistry
	registry.LocalPIDs.LocalPIDs = slices.Clone(registry.LocalPIDs.LocalPIDs[:1])
	registry.Add(system.DeadLetter, "deadletter")
	registry.Add(actor.NewEventStreamProcess(system), "eventstream")
	return system
}
