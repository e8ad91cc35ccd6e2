// Package usersettings carries the user's settings for git and package managers into a
// session's home folder.
//
// Each file is written anew from a list of harmless keys, so that nothing unknown comes along,
// such as a token or a program to run. No program is run to read them.
package usersettings

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"harness-node/internal/util/textfile"
)

// Settings is what carries over.
type Settings struct {
	// Files holds the text of each file, by its path in the home folder.
	Files map[string]string
	// Registries are the URLs that these files name, or the system's.
	Registries []string
	// Certificates are the files of TLS roots that they name.
	Certificates []string
}

type loader struct {
	Settings
	home   string
	getenv func(string) string
	// system is the folder of the machine's own settings. Commands read those themselves.
	system string
}

// Load reads the settings of the user with this home folder and environment.
// A file that is missing or that its own program could not read is skipped.
func Load(home string, getenv func(string) string) Settings { return load(home, getenv, "/etc") }

func load(home string, getenv func(string) string, system string) Settings {
	l := &loader{Settings{Files: map[string]string{}}, home, getenv, system}
	l.git()
	l.npm()
	l.pip()
	l.cargo()
	l.maven()
	return l.Settings
}

// read takes a path that is absolute, or begins "~/".
func (l *loader) read(path string) string {
	data, _ := os.ReadFile(l.expand(path))
	return textfile.Decode(data)
}

func (l *loader) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(l.home, rest)
	}
	return path
}

func (l *loader) inConfigDir(name string) string {
	return cmp.Or(l.getenv("XDG_CONFIG_HOME"), "~/.config") + "/" + name
}

func (l *loader) put(name, text string) {
	if strings.TrimSpace(text) != "" {
		l.Files[name] = text
	}
}

// login also matches what a URL's parser would refuse, such as "${TOKEN}@", but not a path's "/@scope".
var login = regexp.MustCompile(`^.*[^/]@`)

// registry notes a URL, and returns it without its login or query. It returns nothing
// for what is no web address, since a session could not use that.
func (l *loader) registry(address string) string {
	address, sparse := strings.CutPrefix(strings.Trim(address, "\"' \t\n"), "sparse+")
	scheme, rest, _ := strings.Cut(address, "://")
	rest = login.ReplaceAllString(rest, "")
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(rest, "${") {
		return ""
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	l.Registries = append(l.Registries, u.String())
	if sparse {
		return "sparse+" + u.String()
	}
	return u.String()
}

func (l *loader) certificate(path string) string {
	if path = l.expand(strings.Trim(path, `"'`)); !filepath.IsAbs(path) || strings.Contains(l.read(path), "PRIVATE KEY") {
		return ""
	}
	l.Certificates = append(l.Certificates, path)
	return path
}

// entry is a line of an INI file. Its value is as the file spells it, quotes and all.
type entry struct{ section, key, value string }

// entries reads the dialects of git, npm and pip. In pip's, an indented line continues a value.
func entries(text string, continued bool) (all []entry) {
	section, open := "", false
	for raw := range strings.Lines(text) {
		line := strings.TrimSpace(raw)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if continued && open && (raw[0] == ' ' || raw[0] == '\t') {
			all[len(all)-1].value += " " + line
			continue
		}
		if line[0] == '[' {
			section, line, _ = strings.Cut(line[1:], "]")
		}
		separators := "="
		if continued {
			separators = "=:"
		}
		at := strings.IndexAny(line, separators)
		if open = at > 0; open {
			all = append(all, entry{section, strings.TrimSpace(line[:at]), strings.TrimSpace(line[at+1:])})
		}
	}
	return all
}
