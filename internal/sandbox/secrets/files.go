package secrets

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"harness-node/internal/sandbox/watch"
)

const (
	// maxFolders bounds the search of one tree, which takes the shallowest folders first.
	maxFolders = 50_000
	// maxFileBytes is how much of a .env file is read, and maxValues how many secrets all of them may hold.
	maxFileBytes = 1 << 20
	maxValues    = 2000
)

var (
	envFile      = regexp.MustCompile(`^(\.env([._-].*)?|.*\.env|\.envrc(\..*)?|\.flaskenv|\.dev\.vars)$`)
	templateFile = regexp.MustCompile(`(?i)(^|[._-])(example|sample|template|dist)([._-]|$)`)
	// dependencies are large folders of other people's files.
	dependencies = strings.Fields(".git node_modules vendor site-packages __pycache__ .venv .tox .gradle .cache target")
)

// Pathspecs selects the .env files of a repository, for git.
var Pathspecs = []string{":(top,glob)**/.env*", ":(top,glob)**/*.env"}

// Files follows the .env files under a folder, and adds their secrets to a set.
//
// A value is public if it is committed, or stands in a template such as .env.example, or is
// also the value of a variable that is no secret. Any other is masked. That covers ignored
// files whichever rule ignores them, folders that are no repository, and a real key that was
// typed into a tracked file.
type Files struct {
	dir     string
	set     *Set
	finders []*watch.Finder

	mu    sync.Mutex
	files map[string]version
	added map[variable]bool
}

var search = watch.Search{Limit: maxFolders, List: func(dir, folder string) (found, folders []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, folder)) // what cannot be listed holds nothing to read
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir() && !slices.Contains(dependencies, name):
			folders = append(folders, name)
		case !entry.IsDir() && (strings.Contains(name, "env") || name == ".dev.vars") && envFile.MatchString(name):
			found = append(found, filepath.Join(folder, name))
		}
	}
	return found, folders
}}

// version tells whether a file has changed. The zero value equals nothing.
type version struct {
	time time.Time
	size int64
}

func versionOf(info fs.FileInfo) version {
	if !watch.Settled(info.ModTime()) {
		return version{}
	}
	return version{info.ModTime(), info.Size()}
}

func (v version) same(other version) bool { return v == other && v != version{} }

// Follow returns the Files under dir. It reads nothing until Refresh. If dir is an overlay, its
// layers are searched in its place, since the large ones are the same for many sessions.
func (s *Set) Follow(dir string, layers ...string) *Files {
	f := &Files{dir: dir, set: s, files: map[string]version{}, added: map[variable]bool{}}
	if len(layers) == 0 {
		layers = []string{dir}
	}
	for _, layer := range layers {
		f.finders = append(f.finders, search.In(layer))
	}
	return f
}

// Refresh takes in the files that are new or changed.
// committed returns the text of the .env files in the last commit, or nothing if there is
// none. It is called only when a new secret turns up.
func (f *Files) Refresh(committed func() []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	var names []string
	for _, finder := range f.finders {
		names = append(names, finder.Find()...)
	}
	if len(names) == 0 {
		return
	}
	root, err := os.OpenRoot(f.dir)
	if err != nil {
		return // then no tool can read them either
	}
	defer root.Close()
	var fresh []variable
	public := map[string]bool{}
	for _, name := range names {
		if !templateFile.MatchString(filepath.Base(name)) && f.changed(root, name) {
			fresh = append(fresh, f.candidates(parseDotenv(read(root, name)), public)...)
		}
	}
	if len(fresh) == 0 {
		return
	}
	published := parseDotenv(committed())
	for _, name := range names {
		if templateFile.MatchString(filepath.Base(name)) {
			published = append(published, parseDotenv(read(root, name))...)
		}
	}
	for _, v := range published {
		for _, value := range secretsOf(v.name, v.value) {
			public[value] = true
		}
	}
	for _, v := range fresh {
		if !public[v.value] {
			f.set.Add(v.name, v.value)
		}
	}
}

// candidates returns the secrets that have not been seen yet, and notes the values that are plainly none.
func (f *Files) candidates(variables []variable, public map[string]bool) (fresh []variable) {
	for _, v := range variables {
		if namesSomething.MatchString(v.name) && !IsSecretName(v.name) {
			public[v.value] = true
		}
		for _, value := range secretsOf(v.name, v.value) {
			if found := (variable{v.name, value}); !f.added[found] && !isPlaceholder(value) && len(f.added) < maxValues {
				f.added[found], fresh = true, append(fresh, found)
			}
		}
	}
	return fresh
}

// namesSomething matches a variable that holds a name. A local database often has the project's
// name for its user and its password, and masking that would shred all output.
var namesSomething = regexp.MustCompile(`(?i)(^|_)(NAME|USER|USERNAME|DB|DATABASE)$`)

func (f *Files) changed(root *os.Root, name string) bool {
	info, err := root.Stat(name)
	if err != nil {
		return false
	}
	old := f.files[name]
	f.files[name] = versionOf(info)
	return !old.same(f.files[name])
}

// read follows no link out of root, and does not wait for a FIFO.
func read(root *os.Root, name string) []byte {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(file, maxFileBytes)) // what was read before an error still counts
	return data
}
