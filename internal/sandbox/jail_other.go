//go:build !linux

package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
)

// jail can confine nothing here.
type jail struct{ abi int }

func newJail(Config) jail { return jail{} }

func (jail) usable() error {
	return fmt.Errorf("there is no sandbox for %s; pass --sandbox off to run commands unconfined", runtime.GOOS)
}

func (jail) gaps() []string { return nil }

func (j jail) start(*exec.Cmd, []string, []string) error { return j.usable() }
