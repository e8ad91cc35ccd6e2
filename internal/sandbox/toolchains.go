package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/network"
)

// ownPrograms are where pip, go and cargo install programs when only the home can be written.
var ownPrograms = []string{".local/bin", "go/bin", ".cargo/bin"}

// pathWith puts those folders last on PATH, so that they never hide a program of the machine's.
func pathWith(home string, env []string) []string {
	path, set := valueIn(env, "PATH")
	if !set {
		return nil
	}
	for _, dir := range ownPrograms {
		path += string(filepath.ListSeparator) + filepath.Join(home, dir)
	}
	return []string{"PATH=" + path}
}

// pyenvHook empties the hook that rewrites pyenv's shims after "pip install". The shims are
// read-only, so it would turn each install that worked into a failure.
func pyenvHook(env []string) []jail.Mount {
	root, set := valueIn(env, "PYENV_ROOT")
	if !set {
		return nil
	}
	return []jail.Mount{textAt(filepath.Join(root, "pyenv.d/exec/pip-rehash.bash"), "")}
}

// javaProxy names the proxy in the settings of the Java on PATH and of JAVA_HOME. A variable
// could do the same, but Java would then print a line about it at each start.
func javaProxy() (mounts []jail.Mount) {
	homes := []string{os.Getenv("JAVA_HOME")}
	if program, err := exec.LookPath("java"); err == nil {
		homes = append(homes, filepath.Dir(filepath.Dir(realPaths([]string{program})[0])))
	}
	var files []string
	for _, home := range realPaths(homes) {
		files = append(files, under(home, []string{"conf/net.properties", "lib/net.properties", "jre/lib/net.properties"})...)
	}
	for _, file := range realPaths(files) {
		// It may lie in a workspace, where a link could bring any file's text into the sandbox.
		if filepath.Base(file) == "net.properties" {
			own, _ := os.ReadFile(file) // it holds only defaults
			mounts = append(mounts, textAt(file, string(own)+"\n"+strings.Join(network.JavaProperties(), "\n")+"\n"))
		}
	}
	return mounts
}
