package actors

import (
	"testing"

	"github.com/asynkron/protoactor-go/actor"
)

// newActorSystem knows these by name, which a new version of protoactor could change.
func TestTheSystemKeepsItsOwnProcesses(t *testing.T) {
	usual, ours := actor.NewActorSystem(), newActorSystem()
	found := 0
	for _, bucket := range usual.ProcessRegistry.LocalPIDs.LocalPIDs {
		for _, name := range bucket.Keys() {
			found++
			if _, ok := ours.ProcessRegistry.GetLocal(name); !ok {
				t.Errorf("the process %q is lost", name)
			}
		}
	}
	if found == 0 {
		t.Error("protoactor keeps its processes elsewhere")
	}
}
