package config

import (
	"fmt"
	"path/filepath"
)

// NameNode chooses the name that NodeName will return for dir. A node that has a
// name keeps it, since sessions are pinned to it.
func NameNode(dir, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf(`must be at most 63 letters, digits, "-" and "_", not %q`, name)
	}
	kept, err := readOrCreate(filepath.Join(dir, nameFile), func() string { return name })
	if err == nil && kept != name {
		return fmt.Errorf("the node in %s is named %s, and cannot be renamed", dir, kept)
	}
	return err
}
