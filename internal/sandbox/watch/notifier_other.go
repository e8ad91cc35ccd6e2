//go:build !linux

package watch

import (
	"errors"
	"io/fs"
)

// notifier is only had on Linux. Elsewhere every walk is a full one.
type notifier struct{}

func kernel() *notifier { return nil }

func (*notifier) report(*Set, string, bool)         {}
func (*notifier) take(*Set) (map[string]bool, bool) { return nil, true }
func (*notifier) hasRoom(int) bool                  { return false }
func (*notifier) add(*mark, string, bool) error     { return errors.ErrUnsupported }
func (*notifier) remove(*mark)                      {}

type mounts struct{}

func (*mounts) update(string) bool { return true }

func versionOf(info fs.FileInfo) version { return version{changed: info.ModTime().UnixNano()} }
