package sandbox

import (
	"cmp"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/network"
	"harness-node/internal/sandbox/realpath"
	"harness-node/internal/sandbox/usersettings"
)

// host is what this machine offers to every command.
type host struct {
	env, goEnv []string
	// read and write are real paths that hold nothing hidden.
	read, write []string
	// mounts show the same in a jail, with fewer entries.
	mounts []jail.Mount
	// hidden are the home folder and the protected paths.
	hidden []string
	home   string
	// homeFiles are the user's settings, by their paths in a home folder.
	homeFiles map[string]string
	policy    *network.Policy
	// networkFiles are for a jail with a network of its own.
	networkFiles []jail.Mount
}

var (
	systemPaths = strings.Fields(`
		/usr /bin /sbin /lib /lib32 /lib64 /etc /nix/store /snap /home/linuxbrew/.linuxbrew
		/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm/transparent_hugepage /var/lib/ca-certificates
		/etc/resolv.conf /etc/hosts /etc/localtime`)

	// settingsDirs hold secrets that only their modes protect, and modes do not stop root.
	settingsDirs = []string{"/etc", "/usr/local/etc"}
	// sourceDirs lie among system folders but hold users' projects.
	sourceDirs = []string{"/usr/src", "/usr/local/src"}

	// A folder on PATH that holds one of these belongs to an installation, whose
	// toolchainParts are readable. Its other files may be settings and credentials.
	toolchainPrograms = strings.Fields("go node python python3 ruby java mvn gradle rustc gcc clang cmake php perl git")
	toolchainParts    = strings.Fields("bin lib lib64 libexec include share conf boot ssl pyvenv.cfg")

	// managers keep toolchains in a folder under the home, which commands cannot find without the variable.
	managers = []struct{ variable, dir string }{
		{"RUSTUP_HOME", ".rustup"},
		{"PYENV_ROOT", ".pyenv"},
		{"RBENV_ROOT", ".rbenv"},
		{"VOLTA_HOME", ".volta"},
		{"ASDF_DATA_DIR", ".asdf"},
		{"MISE_DATA_DIR", ".local/share/mise"},
	}
	// homeTools are what launchers on PATH point to.
	homeTools = strings.Fields(".nvm/versions .local/share/uv/python .local/share/uv/tools .local/share/pipx/venvs .local/pipx/venvs")
)

func survey(config Config, protected []string) host {
	home := userHome()
	h := host{env: inheritedEnv()}
	goEnv, goDownloads := goSetup(home)
	settings := usersettings.Load(home, os.Getenv)
	h.goEnv, h.homeFiles, h.policy = goEnv, settings.Files, newPolicy(config, settings.Registries, slices.Concat(h.env, goEnv))

	hidden := realPaths(slices.Concat(protected, []string{home}))
	defaults := slices.Concat(systemPaths, settings.Certificates, under(home, homeTools), slices.DeleteFunc(append(toolchains(hidden), goDownloads), disguised))
	for _, name := range certificateVars {
		defaults = append(defaults, filepath.SplitList(os.Getenv(name))...)
	}
	for _, m := range managers {
		if dir := cmp.Or(os.Getenv(m.variable), filepath.Join(home, m.dir)); exists(dir) {
			defaults = append(defaults, dir)
			h.env = append(h.env, m.variable+"="+dir)
		}
	}
	private := slices.Concat(hidden, secretsIn(settingsDirs), sourceDirs, realPaths(under(home, []string{".local/share"})))
	named := defaults
	defaults = slices.DeleteFunc(realPaths(defaults), func(path string) bool { return slices.Contains(private, path) })

	read, _ := ExpandPaths("", config.Read) // both were validated by New
	write, _ := ExpandPaths("", config.Write)
	h.read = outermost(slices.Concat(around(defaults, private), around(realPaths(read), hidden)))
	h.write = around(realPaths(write), hidden)
	h.hidden, h.home = hidden, realPaths([]string{home})[0]
	h.mounts = slices.Concat(
		readOnlyMounts(slices.Concat(defaults, realPaths(read)), private, h.read),
		linksOnTheWay(slices.Concat(named, read, write)),
		accounts(), pyenvHook(h.env))
	h.networkFiles = append(javaProxy(), hostsFile(h.policy), resolverFile())
	return h
}

// userHome also serves a service that was started without $HOME.
func userHome() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	} else if u, err := user.Current(); err == nil {
		return u.HomeDir
	}
	return "/"
}

// toolchains returns the folders on PATH, and the installations that they are part of.
func toolchains(hidden []string) []string {
	var paths []string
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if home := os.Getenv("JAVA_HOME"); home != "" { // Maven and Gradle prefer it to PATH
		dirs = append(dirs, filepath.Join(home, "bin"))
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			continue
		}
		paths = append(paths, dir)
		for _, program := range under(dir, toolchainPrograms) {
			paths = append(append(paths, program), installation(program, hidden)...)
			if target, _ := filepath.EvalSymlinks(program); strings.HasPrefix(filepath.Base(target), filepath.Base(program)) {
				paths = append(paths, installation(target, hidden)...)
			}
		}
	}
	return paths
}

// disguised reports whether path is a link to something of another name. Folders on PATH
// may lie in a workspace, where an earlier agent could have pointed "bin" at ~/.ssh.
func disguised(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	return err == nil && filepath.Base(target) != filepath.Base(path)
}

func installation(program string, hidden []string) []string {
	prefix := filepath.Dir(filepath.Dir(program))
	switch real, _ := filepath.EvalSymlinks(prefix); {
	case slices.Contains(hidden, real) || filepath.Base(filepath.Dir(program)) != "bin":
		return nil
	case exists(filepath.Join(prefix, "pkg", "tool")): // a GOROOT
		return []string{prefix}
	default:
		return under(prefix, toolchainParts)
	}
}

// secretsIn lists what other users may not read under dirs.
func secretsIn(dirs []string) []string {
	var secrets []string
	for _, dir := range realPaths(dirs) {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type() == fs.ModeSymlink {
				return nil
			}
			if info, err := os.Lstat(path); err == nil && info.Mode()&0o004 == 0 {
				secrets = append(secrets, path)
			}
			return nil
		})
	}
	return secrets
}

// around replaces each folder that holds a hidden path with its other entries, since
// Landlock has no rule that denies. Links are left out: their targets decide.
func around(paths, hidden []string) []string {
	var open []string
	for _, path := range paths {
		if !slices.ContainsFunc(hidden, func(h string) bool { return inside(h, path) }) {
			open = append(open, path)
			continue
		}
		entries, _ := os.ReadDir(path) // what cannot be listed stays closed
		for _, entry := range entries {
			if child := filepath.Join(path, entry.Name()); entry.Type() != fs.ModeSymlink && !slices.Contains(hidden, child) {
				open = append(open, around([]string{child}, hidden)...)
			}
		}
	}
	return open
}

// outermost drops the paths that others cover, since each rule costs time in every command.
func outermost(paths []string) []string {
	slices.Sort(paths)
	var kept []string
	for _, path := range slices.Compact(paths) {
		if !slices.ContainsFunc(kept, func(dir string) bool { return inside(path, dir) }) {
			kept = append(kept, path)
		}
	}
	return kept
}

// inside reports whether path lies strictly under dir. Both are clean.
func inside(path, dir string) bool { return path != dir && realpath.Within(path, dir) }

// realPaths makes paths absolute and follows their links. One that does not exist yet stays as it is.
func realPaths(paths []string) []string {
	var real []string
	for _, path := range paths {
		abs, err := filepath.Abs(path)
		if path == "" || err != nil {
			continue
		}
		target, _ := filepath.EvalSymlinks(abs)
		real = append(real, cmp.Or(target, abs))
	}
	slices.Sort(real)
	return slices.Compact(real)
}

// under returns those of names that exist in dir.
func under(dir string, names []string) []string {
	var paths []string
	for _, name := range names {
		if path := filepath.Join(dir, name); exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
