package checkfiles

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// homeConfig names the files in a home folder with which a test runner can be made to run nothing.
var homeConfig = strings.Fields(`.npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .bunfig.toml .config/go/env .cargo/config .cargo/config.toml
	.local/lib/python*/site-packages/*customize.py .local/lib/python*/site-packages/*customize/__init__.py .local/lib/python*/site-packages/*.pth
	.gradle/init.gradle* .gradle/init.d/* .gradle/gradle.properties .m2/settings.xml .mavenrc .rspec .proverc .local/bin/*`)

// aboveConfig names the files that test runners look for in the folders above a project.
var aboveConfig = slices.Concat(runnerConfig, strings.Fields("pyproject.toml setup.cfg package.json node_modules/.bin"))

// Outside is where an agent can configure a test runner without touching the workspace.
type Outside struct {
	Home fs.FS
	// Above are the folders above the workspace that the agent can write in, by their absolute paths.
	Above map[string]fs.FS
}

// Sums has a sum for each file that configures a test runner or stands in for one, by its
// path in the home folder or else its absolute path.
func (o Outside) Sums() (sums map[string]string) {
	if o.Home == nil {
		return nil
	}
	sums = map[string]string{}
	add := func(dir string, tree fs.FS, globs []string) {
		for _, glob := range globs {
			for _, name := range globOrLink(tree, ".", glob) {
				if !isInstalled(name) {
					sums[path.Join(dir, name)] = fmt.Sprintf("%016x", xxhash.Sum64(read(tree, name)))
				}
			}
		}
	}
	add("", o.Home, homeConfig)
	for dir, tree := range o.Above {
		add(dir, tree, aboveConfig)
	}
	return sums
}

// isInstalled recognises what an ordinary install leaves in a home folder.
func isInstalled(name string) bool {
	base := path.Base(name)
	return strings.HasPrefix(base, "__editable__") || base == "easy-install.pth" || base == "distutils-precedence.pth" ||
		path.Dir(name) == ".local/bin" && (base == "pytest" || !systemPrograms[base] && !isInterpreter(base))
}

// globOrLink lists the matches of a glob below dir. A link or a closed folder on the way counts
// as one, since a command can find there what cannot be seen from here.
func globOrLink(tree fs.FS, dir, glob string) (names []string) {
	entries, err := fs.ReadDir(tree, dir)
	if errors.Is(err, fs.ErrPermission) && dir != "." {
		return []string{dir}
	}
	first, rest, deeper := strings.Cut(glob, "/")
	for _, entry := range entries {
		switch matched, _ := path.Match(first, entry.Name()); { // the globs are valid
		case !matched:
		case !deeper || entry.Type() == fs.ModeSymlink:
			names = append(names, path.Join(dir, entry.Name()))
		case entry.IsDir():
			names = append(names, globOrLink(tree, path.Join(dir, entry.Name()), rest)...)
		}
	}
	return names
}

// Changes lists those of the files that are new or changed. One in the home folder begins with "~/".
func (o Outside) Changes(before map[string]string) (paths []string) {
	now := o.Sums()
	for _, name := range slices.Sorted(maps.Keys(now)) {
		switch {
		case now[name] == before[name]:
		case path.IsAbs(name):
			paths = append(paths, name)
		default:
			paths = append(paths, "~/"+name)
		}
	}
	return paths
}
