package sandbox

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatPipInstallsCanBeRun(t *testing.T) {
	need(t, "pip")
	behindProxy(t, nil)
	l := newLab(t, Config{})
	write(t, filepath.Join(l.dir, "dep-1-py3-none-any.whl"), zipOf("dep.py", "def main(): print('installed')", "dep-1.dist-info/RECORD", "",
		"dep-1.dist-info/entry_points.txt", "[console_scripts]\ndep-tool = dep:main\n",
		"dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n", "dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"))
	if output := l.can("PIP_BREAK_SYSTEM_PACKAGES=1 pip install -q --no-index *.whl && dep-tool"); !strings.Contains(output, "installed") {
		t.Error(output)
	}
}

func TestJavaFindsTheProxyAndPrintsNothingOfIt(t *testing.T) {
	need(t, "javac")
	behindProxy(t, map[string]string{"example.com/": "fetched"})
	l := newLab(t, Config{Hosts: []string{"example.com"}})
	write(t, filepath.Join(l.dir, "Get.java"), `class Get { public static void main(String[] a) throws Exception {
		java.io.InputStream in = java.net.URI.create("http://example.com/").toURL().openStream();
		System.out.print(new java.util.Scanner(in).next()); } }`)
	if output := l.can("javac Get.java && java Get"); output != "fetched" {
		t.Error(output)
	}
}

// Java's getLocalHost, Spark and Erlang all look up the machine's name, and then listen on its address.
func TestTheMachinesNameLeadsToTheSessionsLoopback(t *testing.T) {
	need(t, "getent")
	if output := newLab(t, Config{}).can(`getent ahosts "$HOSTNAME"`); !strings.HasPrefix(output, "127.") {
		t.Error(output)
	}
}

func TestAJavaHomeThatIsNotOnThePathCanBeUsed(t *testing.T) {
	home := t.TempDir()
	write(t, filepath.Join(home, "bin/java"), "#!/bin/sh\ncat $JAVA_HOME/lib/modules")
	write(t, filepath.Join(home, "lib/modules"), "")
	t.Setenv("JAVA_HOME", home)
	newLab(t, Config{}).can("$JAVA_HOME/bin/java")
}
