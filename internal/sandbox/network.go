package sandbox

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"harness-node/internal/sandbox/jail"
	"harness-node/internal/sandbox/network"
)

// registryVariable matches the names under which package managers take a registry's URL.
var registryVariable = regexp.MustCompile(`(?i)REGISTRY|REGISTRIES|INDEX(_URL)?$|MIRROR|^GOPROXY$|^GOSUMDB$`)

// goDefaultProxy comes with the toolchain, so it is no registry that the user named.
const goDefaultProxy = "https://proxy.golang.org,direct"

// newPolicy allows sandbox.hosts, and the registries that the settings and the variables of commands name.
func newPolicy(config Config, registries, env []string) *network.Policy {
	passed := resolveEnv(config.Env)
	for _, entry := range slices.Concat(env, passed) {
		name, value, _ := strings.Cut(entry, "=")
		for _, item := range strings.FieldsFunc(strings.TrimSuffix(value, goDefaultProxy), func(r rune) bool { return strings.ContainsRune(",| ", r) }) {
			if registryVariable.MatchString(name) {
				registries = append(registries, strings.TrimPrefix(item, "sparse+"))
			} else if name == "GOPRIVATE" || name == "GONOPROXY" {
				registries = append(registries, "https://"+item)
			}
		}
	}
	return network.New(network.Config{
		Closed: !config.network(), Hosts: config.Hosts, Registries: registries,
		Getenv: func(name string) string {
			if value, set := valueIn(passed, name); set {
				return value
			}
			return os.Getenv(name)
		},
	})
}

// valueIn returns the last value of a variable, which is the one that counts.
func valueIn(env []string, name string) (value string, set bool) {
	for _, entry := range slices.Backward(env) {
		if value, set = strings.CutPrefix(entry, name+"="); set {
			return value, true
		}
	}
	return "", false
}

// hostsFile is /etc/hosts with the names of the policy's ports before all others. The machine's own
// name comes next, since programs look it up and listen on its address, which a jail does not have.
func hostsFile(policy *network.Policy) jail.Mount {
	own := policy.HostsFile()
	if name, err := os.Hostname(); err == nil && !strings.Contains(own, " "+name+"\n") {
		own += "127.0.0.1 localhost\n127.0.0.1 " + name + "\n" // the first line for an address gives its name
	}
	text, _ := os.ReadFile("/etc/hosts") // a machine may have none
	return textAt("/etc/hosts", own+string(text))
}

// resolverFile is /etc/resolv.conf. It keeps the machine's search domains out, or each name would be refused under each.
func resolverFile() jail.Mount {
	return textAt("/etc/resolv.conf", "nameserver "+network.ResolverAddress.Addr().String()+"\nsearch .\n")
}

// connect gives a jail that has only its loopback a way to the allowed hosts.
func (s *Sandbox) connect(b *box, c Command) error {
	policy := s.host().policy
	if c.Sealed {
		policy = policy.Sealed()
	}
	var listeners []net.Listener
	for _, port := range policy.Ports() {
		l, err := b.listen(port)
		if err != nil {
			return err
		}
		b.onClose(func() { l.Close() })
		listeners = append(listeners, l)
	}
	b.gateway = policy.Serve(listeners)
	b.onClose(b.gateway.Close)
	b.relayServers(s.boxes.find(c.ServersOf))
	return b.resolve()
}

func (b *box) resolve() error {
	file, err := b.jail.ListenUDP(network.ResolverAddress.Addr().AsSlice(), int(network.ResolverAddress.Port()))
	if err != nil {
		return fmt.Errorf("serving names in the sandbox: %w", err)
	}
	defer file.Close()
	socket, err := net.FilePacketConn(file)
	if err == nil {
		b.gateway.Resolve(socket, b.listen)
	}
	return err
}

// networkEnv comes after sandbox.env, since a proxy that is named there cannot be reached from inside.
func (s *Sandbox) networkEnv(b *box, env []string) []string {
	java := func(name, options string) string {
		own, _ := valueIn(env, name)
		return name + "=" + strings.TrimSpace(own+" "+options)
	}
	switch {
	case b.gateway != nil:
		machine, _ := os.Hostname() // one without a name needs no exception
		return append(s.host().policy.Env(machine), java("MAVEN_OPTS", network.JavaOptions()), java("GRADLE_OPTS", network.JavaOptions()))
	case b.jail == nil && !strings.Contains(b.view.Home, " "): // Java takes the home from /etc/passwd, which only a jail rewrites
		return []string{java("MAVEN_OPTS", "-Duser.home="+b.view.Home)}
	}
	return nil
}

var (
	noRoute       = regexp.MustCompile(`(?i)network is unreachable|ENETUNREACH|127\.62\.\d+\.\d+.*refused|ECONNREFUSED 127\.62\.`)
	noName        = regexp.MustCompile(`(?i)name resolution|resolve host|translate host|not known|unknown ?host|no such host|ENOTFOUND|NAME_NOT_RESOLVED|NXDOMAIN|dns error|fetch failed`)
	nobodyListens = regexp.MustCompile(`(?i)(localhost|127\.0\.0\.1).*(connection refused|couldn't connect|could not connect)|ECONNREFUSED (127\.0\.0\.1|::1)`)
)

// NetworkNotes says what the network denied to the commands of a Private folder since the last call.
// failure is the output of a command that failed, if one did. A program that calls an
// address never reaches the node, so only its own words show that it tried.
func (s *Sandbox) NetworkNotes(private, failure string) []string {
	b := s.boxes.find(private)
	if b == nil {
		return nil
	}
	if <-b.ready; b.gateway == nil {
		return nil
	}
	notes, names, end := b.gateway.Notes(), b.gateway.RefusedNames(), failure[max(0, len(failure)-2000):]
	switch {
	case len(notes) > 0:
		return notes
	case len(names) > 0 && noName.MatchString(end):
		return names
	case noRoute.MatchString(end) && !s.config.network():
		return []string{"the sandbox has no network, because sandbox.network is false"}
	case noRoute.MatchString(end):
		return []string{`without $HTTPS_PROXY, the sandbox reaches only allowed names on ports 80 and 443; for more, the operator can add "HOST:PORT" to sandbox.hosts, or set sandbox.network to true`}
	case nobodyListens.MatchString(end) && s.config.network():
		return []string{`localhost is this session's own; to reach a service of the machine, the operator can add "127.0.0.1:PORT" to sandbox.hosts`}
	}
	return nil
}

// Describe tells the model, in two lines, what commands can change and reach.
func (s *Sandbox) Describe() string {
	files, hosts := "Sandbox: write only in the workspace, ~ and $TMPDIR. No sudo.", "open"
	switch c := s.config; {
	case c.Mode == ModeOff:
		files = "No sandbox: take care to write only in the workspace and $TMPDIR."
	case !c.network() && c.Mode == ModeOn:
		hosts = "only your own localhost"
	case !c.network():
		hosts = "none"
	case c.Mode != ModeOn || !c.ownNetwork():
	case slices.Contains(c.Hosts, "*"):
		hosts = "your own localhost; by proxy, public hosts"
	case len(c.Hosts) > 0:
		hosts = "your own localhost; by proxy, package registries, code hosts and a few others"
	default:
		hosts = "your own localhost; by proxy, package registries and code hosts"
	}
	return files + "\nNetwork: " + hosts + "."
}
