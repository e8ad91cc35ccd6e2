package tools

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/internal/util/excerpt"
	"harness-node/tool"
)

const (
	agentsFile = "AGENTS.md"
	// maxCommandWords is how many words of a command are tried as paths.
	maxCommandWords = 64
)

// foreignFolders hold other people's code, whose instructions are not the project's.
var foreignFolders = []string{"node_modules", "vendor", "site-packages", ".git"}

// readInstructions returns the instructions of one folder under root, titled by their file.
// Those that cannot be read are logged, and the error is returned too.
func (t *Toolbox) readInstructions(root *os.Root, dir string) (section, error) {
	for _, name := range []string{agentsFile, "CLAUDE.md"} {
		file := path.Join(dir, name)
		text, err := readText(root, file, maxInstructionBytes)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			t.logger.Warn("instructions left out", "file", filepath.Join(root.Name(), file), "error", err)
		}
		return section{file, text}, err
	}
	return section{}, nil
}

// projectInstructions returns those of the workspace and of the folders above it in its
// repository, the outermost first. Only the workspace's own AGENTS.md has to be readable.
func (t *Toolbox) projectInstructions(workspace *os.Root) ([]section, error) {
	own, err := t.readInstructions(workspace, ".")
	if err != nil && own.title == agentsFile {
		return nil, err
	}
	sections := []section{own}
	top, err := os.OpenRoot(checkoutOf(workspace.Name()))
	if err != nil {
		return sections, nil //nolint:nilerr // there is no repository, or none that can be read
	}
	defer top.Close()
	dir, _ := filepath.Rel(top.Name(), workspace.Name()) // top is one of its parents
	for up := "../"; dir != "."; up += "../" {
		dir = filepath.Dir(dir)
		above, _ := t.readInstructions(top, filepath.ToSlash(dir))
		sections = slices.Insert(sections, 0, section{up + path.Base(above.title), above.text})
	}
	return sections, nil
}

// withNotes adds what the model should know beside a call's result: which of its jobs have
// ended, and the instructions of the folders that the call touched. Those are given every
// time, since only the session knows whether the model still sees them.
func (r *running) withNotes(result tool.Result) tool.Result {
	if result.Parks() {
		return result
	}
	result.Notes = append(result.Notes, r.box.jobs.news(r.session.ID)...)
	if len(r.touched) == 0 {
		return result
	}
	workspace, err := r.Root()
	if err != nil {
		return result
	}
	for _, dir := range foldersOn(workspace, r.touched) {
		if found, _ := r.box.readInstructions(workspace, dir); strings.TrimSpace(found.text) != "" {
			result.Notes = append(result.Notes, "Follow these instructions when you work in their folder. They are from "+
				excerpt.Disarm(strings.Join(strings.Fields(found.title), " ")+":\n"+strings.TrimSpace(found.text)))
		}
	}
	return result
}

// touch notes a resolved path in the workspace. The instructions of its top are in the system prompt.
func (r *running) touch(name string) {
	if name = filepath.ToSlash(filepath.Clean(name)); name != "." {
		r.touched = append(r.touched, name)
	}
}

// touchWords notes the words of a command, any of which may be a path.
func (r *running) touchWords(command string) {
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n'\"`;&|<>()=", r) })
	r.touchNamed(words[:min(len(words), maxCommandWords)]...)
}

// touchNamed notes paths as the model wrote them.
func (r *running) touchNamed(paths ...string) {
	workspace, err := r.Root()
	if err != nil {
		return
	}
	for _, named := range paths {
		if name, found := r.inWorkspace(workspace, named); found { // a path elsewhere has no instructions
			r.touch(name)
		}
	}
}

// foldersOn lists the folders that lie on some paths in the workspace.
func foldersOn(workspace *os.Root, names []string) (folders []string) {
	for _, name := range names {
		dir := ""
		for part := range strings.SplitSeq(name, "/") {
			if dir = path.Join(dir, part); slices.Contains(foreignFolders, part) {
				break
			} else if info, err := workspace.Lstat(dir); err != nil || !info.IsDir() {
				break
			}
			if !slices.Contains(folders, dir) {
				folders = append(folders, dir)
			}
		}
	}
	return folders
}
