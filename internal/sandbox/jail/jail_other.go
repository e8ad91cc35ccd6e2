//go:build !linux

package jail

import (
	"errors"
	"os"
	"syscall"
)

// Supported reports whether commands can be confined on this kind of machine.
func Supported() bool { return false }

// Landlock is a version of Linux's Landlock ABI.
type Landlock int

// KernelLandlock returns none.
func KernelLandlock() Landlock { return 0 }

// Usable is false.
func (Landlock) Usable() bool { return false }

// Gaps is never asked for.
func (Landlock) Gaps() []string { return nil }

// Confine fails.
func (Landlock) Confine(Rules, func() error) error { return errors.ErrUnsupported }

// Jail is a set of Linux namespaces. There are none here, so no method is ever called.
type Jail struct{}

// Process is a command in a Jail.
type Process struct{}

// New fails.
func New(Plan, *Mounter) (*Jail, error) { return nil, errors.ErrUnsupported }

// Mounter holds overlays, of which there are none here.
type Mounter struct{}

// NewMounter fails.
func NewMounter() (*Mounter, error) { return nil, errors.ErrUnsupported }

// Unmount does nothing.
func Unmount(Overlay) {}

func (*Mounter) Alive() bool                   { return false }
func (*Mounter) Close()                        {}
func (*Mounter) Mount(Overlay) (string, error) { return "", errors.ErrUnsupported }

func (*Jail) PID() int                                     { return 0 }
func (*Jail) Alive() bool                                  { return false }
func (*Jail) Pin([]string) error                           { return errors.ErrUnsupported }
func (*Jail) Show(string, string) error                    { return errors.ErrUnsupported }
func (*Jail) Close()                                       {}
func (*Jail) KillAll() bool                                { return false }
func (*Jail) Guard(*os.File) error                         { return errors.ErrUnsupported }
func (*Jail) Listen([]byte, int) (*os.File, error)         { return nil, errors.ErrUnsupported }
func (*Jail) ListenUDP([]byte, int) (*os.File, error)      { return nil, errors.ErrUnsupported }
func (*Jail) Connect([]byte, int) (*os.File, error)        { return nil, errors.ErrUnsupported }
func (*Jail) Start(Program, [3]*os.File) (*Process, error) { return nil, errors.ErrUnsupported }
func (*Process) Wait() (status syscall.WaitStatus)         { return status }
func (*Process) Kill() bool                                { return false }
