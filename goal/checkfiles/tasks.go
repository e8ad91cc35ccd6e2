package checkfiles

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

var (
	packageManagers = set("npm yarn pnpm bun")
	folderOption    = set("--prefix --cwd --dir -C")
)

// packageManager follows the script of a package.json that args name, with those that run before and after it.
func (p *plan) packageManager(program string, args []string, at site) {
	var words []string
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		switch option, value, joined := strings.Cut(args[i], "="); {
		case folderOption[option] && joined:
			at.dir = path.Join(at.dir, value)
		case folderOption[option] && i+1 < len(args):
			i++
			at.dir = path.Join(at.dir, args[i])
		case !strings.HasPrefix(option, "-"):
			words = append(words, args[i])
		}
	}
	explicit := len(words) > 1 && (words[0] == "run" || words[0] == "run-script")
	if explicit || len(words) > 1 && (words[0] == "exec" || words[0] == "dlx") {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	name := words[0]
	if name == "t" {
		name = "test"
	}
	var manifest struct {
		Scripts map[string]string `json:"scripts"`
	}
	_ = json.Unmarshal(read(p.tree, path.Join(at.dir, "package.json")), &manifest) // then it has no scripts
	switch script, ok := manifest.Scripts[name]; {
	case ok && !isPlaceholder(script):
		p.searched[path.Join(at.dir, "node_modules/.bin")] = true
		if p.firstVisit("package", at.dir, name) {
			p.shell(manifest.Scripts["pre"+name]+"\n"+script+"\n"+manifest.Scripts["post"+name], site{dir: at.dir, home: at.dir})
		}
	case explicit || name == "test" && program != "bun":
		p.awaitsScript[at.dir] = true
	default:
		p.command(words, at)
	}
}

// makefile is as much of one as it takes to see which commands a target runs.
type makefile struct {
	variables map[string]string
	rules     map[string]*rule
	first     string
	// files are the makefile and all that it includes, or would include if it were there.
	files []string
	// unknown says that it may have rules which were not understood.
	unknown bool
}

type rule struct{ needs, recipe []string }

// defaultMakefiles are in the order in which make looks for them.
var defaultMakefiles = []string{"GNUmakefile", "makefile", "Makefile"}

func (p *plan) make(args []string, at site) {
	names, m := defaultMakefiles, &makefile{variables: map[string]string{"MAKE": "make"}, rules: map[string]*rule{}}
	var targets []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-C" && i+1 < len(args):
			i++
			at.dir = path.Join(at.dir, args[i])
		case arg == "-f" && i+1 < len(args):
			i++
			names = args[i : i+1]
		case !wrapperWord().MatchString(arg) || arg == "run":
			targets = append(targets, arg)
		}
	}
	for _, name := range names {
		if p.readMakefile(m, at.dir, name); exists(p.tree, path.Join(at.dir, name)) {
			break
		}
	}
	if len(targets) == 0 {
		targets = []string{cmp.Or(m.variables[".DEFAULT_GOAL"], m.first)}
	}
	if !m.unknown && !slices.ContainsFunc(targets, func(target string) bool { return m.rules[target] != nil }) {
		p.awaited = append(p.awaited, m.files...) // the rule is the work
		return
	}
	p.files = append(p.files, m.files...)
	for _, target := range targets {
		p.target(m, target, site{dir: at.dir, home: at.dir})
	}
}

var (
	makeAssignment = pattern(`^(?:export |override )?\s*([\w.]+)\s*[:?+]*=\s*(.*)`)
	makeInclude    = pattern(`^\s*[-s]?include\s+(.*)`)
	makeRule       = pattern(`^([^:#]+?)\s*::?([^;#]*)(?:;(.*))?`)
	makeReference  = pattern(`\$\$|\$\([^()]*\)|\$\{[^{}]*\}`)
)

func (p *plan) readMakefile(m *makefile, dir, glob string) {
	if slices.Contains(m.files, path.Join(dir, glob)) || path.Ext(glob) == ".d" {
		return
	}
	m.files = append(m.files, path.Join(dir, glob))
	var text strings.Builder
	for _, name := range p.locate(path.Join(dir, glob), site{}) {
		text.WriteString(string(read(p.tree, name)) + "\n")
	}
	var open []*rule
	for line := range strings.SplitSeq(strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\r\n", "\n").Replace(text.String()), "\n") {
		if strings.HasPrefix(line, "\t") {
			for _, r := range open {
				r.recipe = append(r.recipe, line)
			}
		} else if match := makeAssignment().FindStringSubmatch(line); match != nil {
			m.variables[match[1]] = m.expand(match[2])
		} else if match := makeInclude().FindStringSubmatch(line); match != nil {
			m.unknown = m.unknown || strings.Contains(match[1], "$")
			for name := range strings.FieldsSeq(m.expand(match[1])) {
				p.readMakefile(m, dir, name)
			}
		} else if match := makeRule().FindStringSubmatch(line); match != nil {
			open = m.addRules(match[1], match[2], match[3])
		} else if strings.HasPrefix(line, "$") {
			m.unknown = true
		}
	}
}

func (m *makefile) addRules(targets, needs, recipe string) (added []*rule) {
	m.unknown = m.unknown || strings.Contains(targets, "$") || strings.HasSuffix(targets, "%")
	for target := range strings.FieldsSeq(m.expand(targets)) {
		r := cmp.Or(m.rules[target], &rule{})
		r.needs = append(r.needs, strings.Fields(m.expand(needs))...)
		if recipe != "" {
			r.recipe = append(r.recipe, recipe)
		}
		if m.first == "" && !strings.HasPrefix(target, ".") && !strings.Contains(target, "%") {
			m.first = target
		}
		m.rules[target], added = r, append(added, r)
	}
	return added
}

// maxExpansion keeps variables that double each other from filling the memory.
const maxExpansion = 16 << 10

// expand replaces variables. Of make's functions it knows wildcard, and any other counts as ".".
func (m *makefile) expand(text string) string {
	size := len(text)
	return makeReference().ReplaceAllStringFunc(text, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		name := reference[2 : len(reference)-1]
		if glob, ok := strings.CutPrefix(name, "wildcard "); ok {
			return glob
		}
		if size += len(m.variables[name]); size > maxExpansion {
			return "."
		}
		return cmp.Or(m.variables[name], ".")
	})
}

func (p *plan) target(m *makefile, name string, at site) {
	r := m.rules[name]
	if r == nil || !p.firstVisit("target", at.dir, name, m.files[0]) {
		return
	}
	// A file of the target's name makes make skip the recipe.
	if len(r.recipe) > 0 {
		p.products[path.Join(at.dir, name)] = true
	}
	for _, need := range r.needs {
		p.target(m, need, at)
	}
	for _, line := range r.recipe {
		automatic := strings.NewReplacer("$$", "$$", "$@", name, "$<", strings.Join(r.needs[:min(1, len(r.needs))], ""), "$^", strings.Join(r.needs, " "))
		p.shell(m.expand(automatic.Replace(strings.TrimLeft(line, "\t @-+"))), at)
	}
}
