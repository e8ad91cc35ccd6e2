package usersettings

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func loadFrom(t *testing.T, files map[string]string) Settings {
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return load(home, func(string) string { return "" }, filepath.Join(home, "etc"))
}

func TestAUserWithoutSettingsGetsOnlyGitsDefaults(t *testing.T) {
	s := loadFrom(t, map[string]string{".cargo/config.toml": "[broken", ".m2/settings.xml": "<settings"})
	if !maps.Equal(s.Files, map[string]string{".gitconfig": gitDefaults}) || len(s.Registries)+len(s.Certificates) > 0 {
		t.Errorf("got %+v", s)
	}
}

func TestOnlyHarmlessSettingsCarryOver(t *testing.T) {
	s := loadFrom(t, map[string]string{
		".gitconfig": "\ufeff[include]\r\n\tpath = more\r\n[Core]\r\n\tautocrlf = input\r\n\tfsmonitor = HIDDEN\r\n\texcludesFile = ~/ignore\r\n" + `
[credential] helper = HIDDEN
[http "https://git.example"]
	extraHeader = Authorization: HIDDEN
[url "https://HIDDEN@git.example/"]
	insteadOf = git@git.example:
[url "git@HIDDEN.example:"]
	insteadOf = https://other.example/`,
		"more":                 "[user]\n  name = \"Some Body\"\n  signingKey = HIDDEN\n[include]\npath = more",
		"ignore":               ".env\n",
		".npmrc":               "registry = https://me:HID/DEN@npm.example/ ; ours\n@org:registry=https://${HIDDEN}@org.example/@org/\n//npm.example/:_authToken=HIDDEN\n_auth=HIDDEN\nsave-exact=true\n",
		".pip/pip.conf":        "[global]\nindex_url: https://old.example/\nproxy = http://HIDDEN\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://me:HIDDEN@pip.example/simple?key=HIDDEN\nextra-index-url =\n  https://a.example/\n  https://HIDDEN@b.example/\n",
		"etc/pip.conf":         "[global]\nindex-url = https://system.example/\n",
		".cargo/config.toml": `source.crates-io.replace-with = "ours"
source.other.replace-with = "HIDDEN"
source.HIDDEN.directory = "/vendor"
build.rustc-wrapper = "HIDDEN"
[registries.ours]
index = "sparse+https://cargo.example/index/"
token = "HIDDEN"`,
		".m2/settings.xml": `<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
<servers><server><password>HIDDEN</password></server></servers>
<mirrors><mirror><id>m</id><mirrorOf>*</mirrorOf><url> https://me:HIDDEN@maven.example/repo </url></mirror>
<mirror><url>http://HIDDEN/</url><blocked>true</blocked></mirror></mirrors>
<profiles><profile><id>p</id><properties><key>HIDDEN</key></properties></profile></profiles></settings>`,
	})
	for name, wants := range map[string][]string{
		".gitconfig":           {`name = "Some Body"`, "autocrlf = input", "[url \"https://git.example/\"]\n\tinsteadOf = git@git.example:", "~/.gitignore_global"},
		".gitignore_global":    {".env"},
		".npmrc":               {"registry=https://npm.example/\n@org:registry=https://org.example/@org/\nsave-exact=true\n"},
		".config/pip/pip.conf": {"[global]\nextra-index-url = https://a.example/ https://b.example/\nindex-url = https://pip.example/simple\n"},
		".cargo/config.toml":   {`replace-with = "ours"`, `index = "sparse+https://cargo.example/index/"`},
		".m2/settings.xml":     {"<url>https://maven.example/repo</url>", "<mirrorOf>*</mirrorOf>"},
	} {
		for _, want := range wants {
			if got := s.Files[name]; !strings.Contains(got, want) || strings.Contains(got, "HID") {
				t.Errorf("%s lacks %q, or has too much:\n%s", name, want, got)
			}
		}
	}
	if !slices.Contains(s.Registries, "https://system.example/") || !slices.Contains(s.Registries, "https://cargo.example/index/") ||
		strings.Contains(strings.Join(s.Registries, " "), "HID") {
		t.Errorf("the registries are %q", s.Registries)
	}
}
