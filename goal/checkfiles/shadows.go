package checkfiles

import (
	"io/fs"
	"path"
	"strings"
)

// shadows reports whether an added file takes the place of something that the check
// relies on, or hides tests from it.
func (f *finder) shadows(name string) bool {
	switch base := path.Base(name); {
	case base == "go.mod": // it takes its folder out of ./...
		return path.Dir(name) != "." && f.hadGoTests(path.Dir(name))
	case base == "entry_points.txt": // pytest loads the plugins that it finds named there
		return strings.Contains(string(read(f.After, name)), "pytest11")
	case f.plan.programs[base] && f.plan.searched[path.Dir(name)]:
		return systemPrograms[base] || isInterpreter(base)
	}
	return f.shadowsPython(name)
}

func (f *finder) hadGoTests(dir string) (found bool) {
	_ = fs.WalkDir(f.Before, dir, func(name string, _ fs.DirEntry, _ error) error { // what cannot be read was not run either
		if found = strings.HasSuffix(name, "_test.go"); found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// shadowsPython reports whether Python could import a file in place of a standard module
// or a test runner. It looks in the folder of a test or a script first, unless that is a package.
func (f *finder) shadowsPython(name string) bool {
	dir, base := path.Split(name)
	module, _, _ := strings.Cut(base, ".")
	if ext := path.Ext(base); ext != ".py" && ext != ".pyc" && ext != ".so" {
		return false
	}
	if module == "__init__" || module == "__main__" {
		dir, module = path.Split(path.Clean(dir))
	}
	dir = path.Clean(dir)
	switch inPackage := exists(f.Before, path.Join(dir, "__init__.py")) || !isDir(f.Before, dir) && exists(f.After, path.Join(dir, "__init__.py")); {
	case inPackage && !f.plan.searched[dir]:
		return false
	case pythonRunners[module]:
		return true
	case f.plan.uses(path.Join(dir, module+".py")): // a package comes before a script of its name
		return true
	}
	asked := strings.Contains(f.plan.condition, module+".py") || f.plan.awaits(name)
	return !asked && (pythonStandard[module] || f.plan.modules[module] && toolConfig[module] != "")
}

var pythonRunners = set(`sitecustomize usercustomize unittest doctest pytest _pytest pluggy py iniconfig nose nose2 coverage tox nox hypothesis`)

// pythonStandard are the standard modules that a test runner may import as it starts.
var pythonStandard = set(`__future__ abc argparse ast asyncio atexit base64 bdb bisect bz2 calendar cmd code codeop collections concurrent configparser
	contextlib contextvars copy copyreg csv ctypes dataclasses datetime decimal difflib dis email enum faulthandler fnmatch fractions functools getopt
	getpass gettext glob hashlib heapq html http importlib inspect ipaddress json keyword linecache locale logging lzma math multiprocessing numbers
	opcode operator optparse pathlib pdb pickle pkgutil platform pprint queue quopri random re reprlib runpy selectors shlex shutil signal socket ssl
	string struct subprocess sysconfig tempfile textwrap threading token tokenize tomllib traceback types typing urllib uuid warnings weakref xml zipfile`)

// systemPrograms come from the machine, so a file of the workspace has no business standing in for one.
var systemPrograms = set(`go cargo make npm npx yarn pnpm env test diff cmp grep cat sed awk java mvn gradle gcc cc pytest`)
