package usersettings

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

var npmKeys = strings.Fields("strict-ssl legacy-peer-deps engine-strict ignore-scripts min-release-age save-exact save-prefix audit fund")

func (l *loader) npm() {
	for _, prefix := range []string{"", "/usr", "/usr/local"} {
		l.npmrc(l.read(prefix + l.system + "/npmrc"))
	}
	l.put(".npmrc", l.npmrc(l.read(cmp.Or(l.getenv("NPM_CONFIG_USERCONFIG"), l.getenv("npm_config_userconfig"), "~/.npmrc"))))
}

func (l *loader) npmrc(text string) (kept string) {
	for _, e := range entries(text, false) {
		value, _, _ := strings.Cut(e.value, " ") // a comment may follow
		switch {
		case e.key == "registry" || strings.HasPrefix(e.key, "@") && strings.HasSuffix(e.key, ":registry"):
			value = l.registry(value)
		case e.key == "cafile":
			value = l.certificate(e.value)
		case !slices.Contains(npmKeys, e.key):
			continue
		}
		if value != "" {
			kept += e.key + "=" + value + "\n"
		}
	}
	return kept
}

func (l *loader) pip() {
	l.pipConf(l.system+"/xdg/pip/pip.conf", l.system+"/pip.conf")
	l.put(".config/pip/pip.conf", l.pipConf("~/.pip/pip.conf", l.inConfigDir("pip/pip.conf"), l.getenv("PIP_CONFIG_FILE")))
}

// pipConf merges files, since pip refuses one that repeats a section or a key.
func (l *loader) pipConf(files ...string) (kept string) {
	sections := map[string]map[string]string{"global": {}, "install": {}}
	for _, file := range files {
		for _, e := range entries(l.read(file), true) {
			key, values := strings.ReplaceAll(strings.ToLower(e.key), "_", "-"), strings.Fields(e.value)
			switch key {
			case "index-url", "extra-index-url", "find-links":
				for i := range values {
					values[i] = l.registry(values[i])
				}
			case "cert":
				values = []string{l.certificate(e.value)}
			case "trusted-host", "timeout", "retries", "disable-pip-version-check":
			default:
				continue
			}
			if value := strings.TrimSpace(strings.Join(values, " ")); value != "" && sections[e.section] != nil {
				sections[e.section][key] = value
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sections)) {
		if len(sections[name]) > 0 {
			kept += "[" + name + "]\n"
		}
		for _, key := range slices.Sorted(maps.Keys(sections[name])) {
			kept += fmt.Sprintf("%s = %s\n", key, sections[name][key])
		}
	}
	return kept
}

type cargoConfig struct {
	Source map[string]*struct {
		ReplaceWith string `toml:"replace-with,omitempty"`
		Registry    string `toml:"registry,omitempty"`
	} `toml:"source,omitempty"`
	Registries map[string]*struct {
		Index string `toml:"index"`
	} `toml:"registries,omitempty"`
	HTTP struct {
		CAInfo string `toml:"cainfo,omitempty"`
	} `toml:"http,omitempty"`
	Net struct {
		GitFetchWithCLI bool `toml:"git-fetch-with-cli,omitempty"`
	} `toml:"net,omitempty"`
}

func (l *loader) cargo() {
	dir := cmp.Or(l.getenv("CARGO_HOME"), "~/.cargo")
	var c cargoConfig
	if _, err := toml.Decode(cmp.Or(l.read(dir+"/config"), l.read(dir+"/config.toml")), &c); err != nil {
		return
	}
	for name, r := range c.Registries {
		if r.Index = l.registry(r.Index); r.Index == "" {
			delete(c.Registries, name)
		}
	}
	for _, s := range c.Source {
		s.Registry = l.registry(s.Registry)
	}
	for name, s := range c.Source {
		// A source may be replaced with a folder, which a session cannot see.
		with := c.Source[s.ReplaceWith]
		if c.Registries[s.ReplaceWith] == nil && (with == nil || with.Registry == "") {
			s.ReplaceWith = ""
		}
		if s.Registry == "" && s.ReplaceWith == "" {
			delete(c.Source, name)
		}
	}
	c.HTTP.CAInfo = l.certificate(c.HTTP.CAInfo)
	text, _ := toml.Marshal(c) // it has no type that TOML lacks
	l.put(".cargo/config.toml", string(text))
}

type mavenSettings struct {
	XMLName  xml.Name          `xml:"settings"`
	Mirrors  []mavenRepository `xml:"mirrors>mirror"`
	Profiles []struct {
		ID           string            `xml:"id"`
		Active       string            `xml:"activation>activeByDefault,omitempty"`
		Repositories []mavenRepository `xml:"repositories>repository"`
		Plugins      []mavenRepository `xml:"pluginRepositories>pluginRepository"`
	} `xml:"profiles>profile"`
	Active []string `xml:"activeProfiles>activeProfile"`
}

type mavenRepository struct {
	ID        string       `xml:"id"`
	URL       string       `xml:"url"`
	MirrorOf  string       `xml:"mirrorOf,omitempty"`
	Blocked   bool         `xml:"blocked,omitempty"`
	Releases  *mavenPolicy `xml:"releases"`
	Snapshots *mavenPolicy `xml:"snapshots"`
}

type mavenPolicy struct {
	Enabled string `xml:"enabled,omitempty"`
}

func (l *loader) maven() {
	l.settingsXML(l.system + "/maven/settings.xml")
	l.put(".m2/settings.xml", l.settingsXML("~/.m2/settings.xml"))
}

func (l *loader) settingsXML(file string) string {
	var s mavenSettings
	decoder := xml.NewDecoder(strings.NewReader(l.read(file)))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if decoder.Decode(&s) != nil {
		return ""
	}
	s.Mirrors = l.repositories(s.Mirrors)
	for i, p := range s.Profiles {
		s.Profiles[i].Repositories, s.Profiles[i].Plugins = l.repositories(p.Repositories), l.repositories(p.Plugins)
	}
	text, _ := xml.MarshalIndent(s, "", "  ") // it has no type that XML lacks
	return string(text) + "\n"
}

func (l *loader) repositories(all []mavenRepository) (kept []mavenRepository) {
	for _, r := range all {
		if r.Blocked { // its address, often 0.0.0.0, is not meant to be reached
			continue
		}
		if r.URL = l.registry(r.URL); r.URL != "" {
			kept = append(kept, r)
		}
	}
	return kept
}
