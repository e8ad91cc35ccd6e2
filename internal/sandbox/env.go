package sandbox

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// plainVars hold nothing secret, once any user and password are taken out of their URLs.
var plainVars = strings.Fields(`
	PATH USER LOGNAME LANG LANGUAGE LC_ALL LC_CTYPE LC_COLLATE LC_MESSAGES TZ
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	GOROOT CGO_ENABLED JAVA_HOME VIRTUAL_ENV CONDA_PREFIX PYENV_VERSION RUSTUP_TOOLCHAIN
	NPM_CONFIG_REGISTRY npm_config_registry COREPACK_NPM_REGISTRY YARN_NPM_REGISTRY_SERVER
	PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST UV_INDEX_URL UV_DEFAULT_INDEX`)

// certificateVars name TLS roots, which commands may therefore read.
var certificateVars = strings.Fields(`
	SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE
	NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT CARGO_HTTP_CAINFO`)

// unattended tells programs that nobody is there to answer or to page.
var unattended = []string{"TERM=dumb", "NO_COLOR=1", "PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0"}

// userinfo matches "user:password@" in a URL, with or without a scheme, or in a list of them.
var userinfo = regexp.MustCompile(`(^|://)(?:[^:]|:[^/])*@`)

func withoutPasswords(value string) string { return userinfo.ReplaceAllString(value, "$1") }

// inheritedEnv is the part of the node's environment that every process gets.
func inheritedEnv() []string {
	env := append(resolveEnv(certificateVars), unattended...)
	for _, name := range plainVars {
		value, set := os.LookupEnv(name)
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") || strings.Contains(value, "://") {
			value = withoutPasswords(value)
		}
		if set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// resolveEnv turns each bare NAME into NAME=VALUE, or drops it if the node has no such variable.
func resolveEnv(entries []string) []string {
	var env []string
	for _, entry := range entries {
		if strings.Contains(entry, "=") {
			env = append(env, entry)
		} else if value, set := os.LookupEnv(entry); set {
			env = append(env, entry+"="+value)
		}
	}
	return env
}

// goSetup carries over the user's Go settings. The user's module cache serves as the
// first module proxy: its modules work offline, and no command can change them.
func goSetup(home string) (env []string, downloads string) {
	get := goSettings()
	gopath := filepath.SplitList(cmp.Or(get("GOPATH"), filepath.Join(home, "go")))[0]
	downloads = filepath.Join(cmp.Or(get("GOMODCACHE"), filepath.Join(gopath, "pkg", "mod")), "cache", "download")
	// Without this flag, a session's folders could not be removed.
	env = []string{"GOFLAGS=" + strings.TrimSpace(get("GOFLAGS")+" -modcacherw")}
	if proxies := get("GOPROXY"); proxies != "" {
		local := url.URL{Scheme: "file", Path: downloads}
		env = append(env, "GOPROXY="+local.String()+","+withoutPasswords(proxies))
	}
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOINSECURE", "GOTOOLCHAIN", "GOEXPERIMENT"} {
		if value := get(name); value != "" {
			env = append(env, name+"="+withoutPasswords(value))
		}
	}
	return env, downloads
}

// goDefaults is the go.env of the toolchain on PATH, if there is one.
func goDefaults() string {
	program, err := exec.LookPath("go")
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return ""
	}
	data, _ := os.ReadFile(filepath.Join(filepath.Dir(program), "..", "go.env")) // a version manager's shim has none
	return string(data)
}

// goSettings looks where Go does: in the environment, in the file that "go env -w" writes, and in
// the toolchain's defaults. It does not run go, since a folder on PATH may be an agent's to write.
func goSettings() func(name string) string {
	dir, _ := os.UserConfigDir()
	own, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(dir, "go", "env"))) // most users have none
	saved := map[string]string{}
	for line := range strings.Lines(goDefaults() + "\n" + string(own)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		saved[name] = value
	}
	return func(name string) string { return cmp.Or(os.Getenv(name), saved[name]) }
}
