package checkfiles

import (
	"path"
	"slices"
	"strings"
)

var (
	// wrappers run the command that follows them.
	wrappers    = set("env time timeout nice exec command xargs xvfb-run cross-env npx bunx uv uvx poetry pipenv pdm bundle c8 nyc")
	wrapperWord = pattern(`^(-.*|\w+=.*|[\d.]+[smh]?|run|exec)$`)
	shells      = set("sh bash dash zsh ksh source .")
	interpreter = pattern(`^(python[\d.]*|node|ruby|perl|php|lua|tsx|ts-node|Rscript|julia|pwsh|java|deno|expect)$`)
	// testRunners take tests as their operands.
	testRunners = set("pytest py.test unittest nose2 jest vitest mocha ava tap tape jasmine bats rspec phpunit prove")
	// builders find the tests by themselves, when they are told "test".
	builders     = set("go cargo mvn mvnw gradle gradlew dotnet mix swift deno bun")
	configOption = set("-c --config --config-file --rcfile --require -r --import --loader --setup --project --settings")
)

func isInterpreter(program string) bool { return shells[program] || interpreter().MatchString(program) }

// command follows one command. It reports whether that runs a file of the workspace.
func (p *plan) command(args []string, at site) (runsFile bool) {
	for len(args) > 0 && wrappers[path.Base(args[0])] {
		p.programs[path.Base(args[0])] = true
		for args = args[1:]; len(args) > 0 && wrapperWord().MatchString(args[0]); {
			args = args[1:]
		}
	}
	if len(args) == 0 {
		return false
	}
	program, rest := path.Base(args[0]), args[1:]
	p.programs[program] = true
	switch {
	case testRunners[program], program == "node" && slices.Contains(rest, "--test"):
		p.runner(p.options(rest, at), at, !strings.Contains(strings.Join(rest, " "), "doctest"))
	case program == "make" || program == "gmake":
		p.make(rest, at)
	case packageManagers[program]:
		p.packageManager(program, rest, at)
	case builders[program] && slices.Contains(rest, "test"):
		p.runner(rest, at, false)
	case program == "go" && len(rest) > 0 && rest[0] == "run":
		return p.interpret(program, rest[1:], at)
	case program == "diff" || program == "cmp":
		p.compare(rest, at)
	case isInterpreter(program):
		return p.interpret(program, rest, at)
	case strings.Contains(args[0], "/"):
		return p.script(args[0], at, false)
	case toolConfig[program] != "":
		p.options(rest, at)
	}
	return false
}

// options makes check files of the configuration that args name, and returns the other args.
func (p *plan) options(args []string, at site) (rest []string) {
	for i := 0; i < len(args); i++ {
		switch option, value, joined := strings.Cut(args[i], "="); {
		case configOption[option] && joined:
			p.use(value, at)
		case configOption[option] && i+1 < len(args) && len(p.locate(args[i+1], at)) > 0:
			i++
			p.use(args[i], at)
		default:
			rest = append(rest, args[i])
		}
	}
	return rest
}

// reportOption is followed by something to write, or by a test's name, rather than by a test file.
var reportOption = pattern(`^-(k|m|t|g|o|p|run|skip|bench|-?cov.*|-(junit|html|out|report|ignore|deselect|grep|filter|test-|testName).*)$`)

// runner notes the tests that a test runner is given. If byOperand is set, any file among them is one.
func (p *plan) runner(args []string, at site, byOperand bool) {
	p.runners++
	for i, arg := range args {
		if strings.HasPrefix(arg, "-") || i > 0 && reportOption().MatchString(args[i-1]) {
			continue
		}
		word, _, _ := strings.Cut(strings.TrimSuffix(arg, "/..."), "::")
		found := p.locate(word, at)
		if byOperand && len(found) == 0 && !strings.Contains(word, "/") && !codeExtensions[path.Ext(word)] {
			word, found = p.locateModule(word, at)
		}
		if len(found) == 0 && (strings.Contains(word, "/") || byOperand && (isTest(word) || isTest(word+"/x"))) {
			p.await(word, at)
		}
		for _, name := range found {
			if byOperand && !isDir(p.tree, name) {
				p.files, p.judgedByScript = append(p.files, name), true
			}
			p.namesTests = p.namesTests || !isDir(p.tree, name) || name == "." || p.hasTests(name)
		}
	}
}

// locateModule finds the file of a Python name such as tests.test_calc.Sum.test_zero.
// If there is none, the word that it returns is the file that the name calls for.
func (p *plan) locateModule(dotted string, at site) (word string, found []string) {
	if dotted == "test" || dotted == "tests" {
		return dotted, nil
	}
	for part := range strings.SplitSeq(dotted, ".") {
		word = path.Join(word, part)
		if found = p.locate(word+".py", at); len(found) > 0 {
			return word, found
		}
		if found = p.locate(word, at); len(found) == 0 && !testFolder().MatchString(part) || len(found) == 0 && strings.Contains(part, "_") {
			return word + ".py", nil
		}
	}
	return word, found
}

// compare finds the expected output of a diff: the only operand that the baseline has and the check does not write.
func (p *plan) compare(args []string, at site) {
	var given []string
	for _, arg := range args {
		given = append(given, slices.DeleteFunc(p.locate(arg, at), func(name string) bool { return name == "." || p.products[name] })...)
	}
	if len(given) == 1 {
		p.files = append(p.files, given[0])
	}
}

// interpret follows what an interpreter is told to run.
func (p *plan) interpret(program string, args []string, at site) bool {
	if program == "node" {
		args = p.options(args, at)
	}
	for i, arg := range args {
		inline := strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--") && i+1 < len(args)
		switch {
		case inline && shells[program] && strings.HasSuffix(arg, "c"):
			p.shell(args[i+1], at)
			return false
		case inline && strings.HasPrefix(program, "python") && strings.HasSuffix(arg, "m"):
			return p.module(args[i+1:], at)
		case inline && !shells[program] && (arg == "-c" || arg == "-e"):
			return false
		case program == "source" || program == ".":
			return p.sourced(arg, at)
		case !strings.HasPrefix(arg, "-") && (strings.ContainsAny(arg, "./") || len(p.locate(arg, at)) > 0):
			return p.script(arg, at, shells[program])
		}
	}
	return false
}

func (p *plan) module(args []string, at site) bool {
	name := args[0]
	p.modules[name] = true
	if file := strings.ReplaceAll(name, ".", "/") + ".py"; len(p.locate(file, at)) > 0 {
		return p.script(file, at, false)
	}
	if name == "coverage" && len(args) > 1 {
		return p.interpret("python", args[2:], at)
	}
	return p.command(args, at)
}

// sourced follows a file that a script reads in. One that is missing is an optional hook, and no work.
func (p *plan) sourced(word string, at site) bool {
	if len(p.locate(word, at)) == 0 && at.nested {
		p.files = append(p.files, path.Join(at.dir, word), path.Join(at.home, word))
		return false
	}
	at.nested = true // a library is as often the code under test as a part of the test
	return p.script(word, at, true)
}

var (
	shellScript = pattern(`^#![^\n]*\b(ba|da|z|k)?sh\b`)
	entryPoint  = pattern(`^(main|app|cli|index|server|manage|solution|__main__)(\.\w+)?$`)
	asserts     = pattern(`\bassert|\bFAIL(ED)?\b`)
	mayFail     = pattern(`[eE]xit|\bthrow\b|\braise\b|\bpanic\(|\bFatal|\bdie\b`)
)

// script follows a file that is run, and decides whether it judges the work or is the work.
func (p *plan) script(word string, at site, isShell bool) bool {
	found := p.locate(word, at)
	if len(found) == 0 && !strings.Contains(word, "*") {
		p.await(word, at)
	}
	for _, name := range found {
		if isDir(p.tree, name) {
			if name != "." && judgeName().MatchString(name) {
				p.files = append(p.files, name+"/*")
			}
			continue
		}
		text, runners := string(read(p.tree, name)), p.runners
		p.searched[path.Dir(name)] = true
		isShell := isShell || path.Ext(name) == ".sh" || shellScript().MatchString(text)
		if isShell && p.firstVisit("script", name, at.dir) {
			p.shell(text, site{dir: at.dir, home: path.Dir(name), nested: true})
		}
		launches := p.runners > runners
		if launches || p.judges(name, text, at, isShell) {
			p.files = append(p.files, name)
			p.launchers[name] = p.launchers[name] || launches
			p.judgedByScript = p.judgedByScript || !p.launchers[name]
			p.namesTests = p.namesTests || at.direct
			p.runners++ // so a script that calls this one is a launcher
		}
	}
	return len(found) > 0 || !path.IsAbs(word)
}

// judges reports whether a script that starts no test runner gives a verdict of its own.
// In the check "python app.py", that script is what the agent has to mend.
func (p *plan) judges(name, text string, at site, isShell bool) bool {
	base := path.Base(name)
	switch {
	case isTest(name):
		return true
	case at.nested && at.consumed:
		return false
	case judgeName().MatchString(name):
		return true
	case at.consumed || entryPoint().MatchString(base):
		return false
	case at.nested:
		return asserts().MatchString(text) && !p.isTheWork(base)
	case asserts().MatchString(text):
		return true
	}
	return !p.isTheWork(base) && (isShell || mayFail().MatchString(text))
}

var (
	leadsToJudge = pattern(`(?i)\b(so that|so|until|pass|satisfy|verif(y|ied) (with|by))\W+(\w*sh\W+|python3?\W+|node\W+)?$`)
	followsJudge = pattern(`(?i)^\W+((should|must|has|to|will)\s+)*(pass|succeed|exit|green|happy)`)
)

// isTheWork reports whether the condition names a file as something to work on, and not as something that has to pass.
func (p *plan) isTheWork(base string) bool {
	before, after, named := strings.Cut(p.condition, base)
	return named && !leadsToJudge().MatchString(before) && !followsJudge().MatchString(after)
}
