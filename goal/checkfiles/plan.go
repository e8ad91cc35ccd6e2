package checkfiles

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"harness-node/events"
)

// plan is what a check's command would run and read in the baseline. Nothing in
// it comes from a file that the agent has touched.
type plan struct {
	tree      fs.FS
	condition string

	// files are the scripts, makefiles and expected outputs, some of them as globs.
	files []string
	// launchers are scripts that only start a test runner, and products what a makefile builds.
	launchers, products map[string]bool
	// programs are the base names of what is run, and modules what Python is told to run.
	programs, modules map[string]bool
	// searched are the folders in which programs or modules are looked for.
	searched map[string]bool

	// awaited are the files and folders that the check needs and the baseline lacks.
	awaited []string
	// awaitsScript holds the folders whose package.json lacks a script that the check runs.
	awaitsScript map[string]bool
	// awaitsTests and namesTests say that the command itself names tests which are missing, and which are there.
	awaitsTests, namesTests bool
	// judgedByScript says that a script in the baseline gives a verdict of its own.
	judgedByScript bool

	// runners counts the calls of test runners so far, and followed keeps a cycle from being followed twice.
	runners  int
	followed map[string]bool
}

func readPlan(terms events.Goal, tree fs.FS) *plan {
	p := &plan{
		tree: tree, condition: terms.Condition, searched: set("."),
		launchers: set(""), products: set(""), programs: set(""), modules: set(""), awaitsScript: set(""), followed: set(""),
	}
	p.shell(terms.Check, site{dir: ".", home: ".", direct: true})
	return p
}

func (p *plan) uses(name string) bool {
	return slices.ContainsFunc(p.files, func(file string) bool {
		matched, _ := path.Match(file, name) // what is no glob is a name
		return matched || file == name
	})
}

func (p *plan) awaits(name string) bool {
	return slices.ContainsFunc(p.awaited, func(awaited string) bool { return within(name, awaited) })
}

func (p *plan) configuredBy(name string) bool {
	for program := range p.programs {
		if globs := toolConfig[program]; globs != "" && matchesAny(strings.Fields(globs), name) {
			return true
		}
	}
	return false
}

// hasTests reports whether a folder of the baseline holds a test of the project's own.
func (p *plan) hasTests(dir string) (found bool) {
	_ = fs.WalkDir(p.tree, dir, func(name string, entry fs.DirEntry, err error) error { // what cannot be read counts as a test
		switch {
		case err == nil && entry.IsDir():
			if notOwn[entry.Name()] {
				return fs.SkipDir
			}
		case err != nil || !p.launchers[name] && holdsTests(p.tree, name):
			found = true
			return fs.SkipAll
		}
		return nil
	})
	return found
}

var notOwn = set(".git node_modules site-packages vendor target")

// firstVisit reports whether something has not been followed yet.
func (p *plan) firstVisit(what ...string) bool {
	key := strings.Join(what, "\x00")
	if p.followed[key] || len(p.followed) >= maxFollowed {
		return false
	}
	p.followed[key] = true
	return true
}

// maxFollowed ends a script that calls itself from an ever deeper folder.
const maxFollowed = 300

// site is where a command stands.
type site struct {
	// dir is the working folder, and home that of the script which holds the command.
	dir, home string
	// direct says that the command is in the check itself, and nested that it is in a shell script.
	// One in a makefile or a package.json is neither.
	direct, nested bool
	// consumed says that another command judges this one's output.
	consumed bool
}

// locate lists the files or folders of the baseline that a word names.
func (p *plan) locate(word string, at site) []string {
	candidates := []string{path.Join(at.dir, word), path.Join(at.home, word), path.Clean(word)}
	if path.IsAbs(word) { // the workspace's own path is some part of it
		candidates = nil
		for rest, more := word, true; more; {
			_, rest, more = strings.Cut(rest, "/")
			candidates = append(candidates, rest)
		}
	}
	for _, name := range candidates {
		if word == "" || !fs.ValidPath(name) {
			continue
		}
		if exists(p.tree, name) {
			return []string{name}
		}
		if found, _ := fs.Glob(p.tree, name); len(found) > 0 { // a bad glob matches nothing
			return found
		}
	}
	return nil
}

// use makes check files of the files that a word names.
func (p *plan) use(word string, at site) {
	p.files = append(p.files, p.locate(word, at)...)
}

// await notes that the check needs a file which the baseline lacks.
func (p *plan) await(word string, at site) {
	if name := path.Join(at.dir, word); !path.IsAbs(word) && fs.ValidPath(name) && name != "." {
		p.awaited = append(p.awaited, name)
		p.awaitsTests = p.awaitsTests || at.direct && (isTest(name) || isTest(name+"/x") || judgeName().MatchString(name))
	}
}
