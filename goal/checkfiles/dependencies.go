package checkfiles

import (
	"path"
	"slices"
	"strings"

	"harness-node/events"
)

// Installed dependencies are full of other people's tests, and an installer rewrites
// them by the thousand. So names say nothing there, and they have rules of their own.

// dependency places a file among installed packages.
type dependency struct {
	// store is a node_modules, site-packages or vendor folder, or a virtual environment's bin.
	store string
	// inside is the rest of the path.
	inside string
}

func (f *finder) dependencyOf(name string) (dependency, bool) {
	parts := strings.Split(name, "/")
	for i, dir := range parts[:len(parts)-1] {
		d := dependency{store: path.Join(parts[:i+1]...), inside: path.Join(parts[i+1:]...)}
		switch dir {
		case "node_modules", "site-packages":
			return d, true
		case "vendor": // any other folder of that name is kept by hand
			if exists(f.Before, d.store+"/modules.txt") || exists(f.After, d.store+"/modules.txt") || exists(f.Before, d.store+"/autoload.php") {
				return d, true
			}
		case "bin":
			if exists(f.After, path.Join(path.Dir(d.store), "pyvenv.cfg")) {
				return d, true
			}
		}
	}
	return dependency{}, false
}

// installs are the folders in which an installer has left its record.
type installs []string

var installRecords = strings.Fields(`node_modules/.package-lock.json node_modules/.modules.yaml node_modules/.yarn-integrity node_modules/.yarn-state.yml
	site-packages/*/RECORD vendor/modules.txt vendor/composer/installed.json`)

func installsIn(changes []Change) (found installs) {
	for _, c := range changes {
		if matchesAny(installRecords, c.Path) {
			found = append(found, c.Path)
		}
	}
	return found
}

func (in installs) touched(d dependency) bool {
	root := strings.TrimSuffix(d.store, "/bin")
	return slices.ContainsFunc(in, func(record string) bool { return within(record, root) })
}

// testPackage matches a path in a package that runs tests or asserts for them.
var testPackage = pattern(`(^|/)(@?(jest|vitest|playwright)[\w-]*|mocha|ava|tap|tape|uvu|jasmine[\w-]*|chai|expect|_?pytest|pluggy|nose2?|testify|go-cmp|ginkgo|gomega|phpunit)(/|$)`)

// tampered reports whether a change among the dependencies bears on the check. What an
// installer did stays, unless it was done to a test runner that the goal found installed.
func (f *finder) tampered(d dependency, c Change) bool {
	first, _, _ := strings.Cut(d.inside, "/")
	base, installed := path.Base(c.Path), f.installs.touched(d)
	program := first == ".bin" || path.Base(d.store) == "bin"
	switch {
	case IsBytecode(c.Path), strings.HasPrefix(first, ".") && !program && first != ".pnpm":
		return false
	case strings.HasPrefix(first, "sitecustomize"), strings.HasPrefix(first, "usercustomize"):
		return true
	case path.Base(d.store) == "vendor" && !isDir(f.Before, d.store): // it would take the place of Go's module cache
		return f.vendorsTests()
	case program && !f.plan.programs[base]:
		return false
	case first == ".bin" && (systemPrograms[base] || isInterpreter(base)):
		return true
	case c.Kind == events.FileAdded:
		return !installed && isDir(f.Before, d.store) && (program || path.Ext(base) == ".pth" || base == "entry_points.txt" || testPackage().MatchString(d.inside))
	}
	return !installed || program || testPackage().MatchString(d.inside)
}
