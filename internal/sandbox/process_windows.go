package sandbox

import (
	"context"
	"fmt"
)

var errWindows = fmt.Errorf("%w: Windows has no process groups that end with the node; run it under WSL 2", ErrUnavailable)

// Process is a running command, of which Windows has none.
type Process struct{}

// Wait is never reached.
func (*Process) Wait() (Result, error) { return Result{}, errWindows }

func (*Sandbox) launch(context.Context, Command, *box) (*Process, error) {
	return nil, errWindows
}

type reaper struct{}

func newReaper() *reaper { return nil }

func (*reaper) close() {}
