package config

import (
	"cmp"
	"strings"
)

// ForProgram returns the configuration of a node in another program. It comes from the
// file at path if there is one, or else from text, and dataDir replaces its session_dir.
func ForProgram(path, text, dataDir string) (c Config, err error) {
	c = Default()
	if path == "" {
		err = c.decodeFrom(strings.NewReader(cmp.Or(text, "{}")))
	} else if c.File, err = absolute("", path); err == nil {
		err = c.decodeFile()
	}
	if err == nil {
		c.SessionDir, err = absolute("", dataDir)
	}
	err = cmp.Or(err, c.Validate(), c.resolvePaths())
	return c, c.wrapError(err)
}
