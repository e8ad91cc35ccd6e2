package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
	"harness-node/internal/node/disk"
	"harness-node/internal/node/natsd"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/tools"
	"harness-node/internal/util/words"
	"harness-node/providers/registry"
)

const (
	// lowDisk is the free space below which the disk is a warning.
	lowDisk      = 1 << 30
	probeTimeout = 5 * time.Second
)

type level string

const (
	levelOK   level = "ok"
	levelWarn level = "warn"
	levelFail level = "fail"
)

var levelStyles = map[level]term.Style{levelOK: term.Green, levelWarn: term.Yellow, levelFail: term.Red.Strong()}

// finding is the result of one of doctor's checks.
type finding struct {
	Check  string `json:"check"`
	Level  level  `json:"level"`
	Detail string `json:"detail"`
}

func (a *app) doctorCommand() *cobra.Command {
	var given natsd.Config
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration, keys, models, sandbox, tools, NATS and disk",
		Long:  "Check the configuration, keys, models, sandbox, tools, NATS and disk. It calls no model unless you pass --call, and exits 1 if a check fails.",
	}
	call := cmd.Flags().Bool("call", false, "make one tiny request of each configured model, which costs a fraction of a cent")
	a.serverFlag(cmd)
	natsFlags(cmd.Flags(), &given)
	return a.withJSON(a.local(cmd, func(ctx context.Context, _ []string) error {
		findings := a.examine(ctx, given, *call)
		for _, f := range findings {
			if !a.json {
				a.out.Printf("%s  %-8s %s\n", term.Pad(a.out.Paint(levelStyles[f.Level], string(f.Level)), 4), f.Check, term.Line(f.Detail))
			} else if err := a.out.JSON(f); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(findings, func(f finding) bool { return f.Level == levelFail }) {
			return exitFailed
		}
		return nil
	}))
}

func (a *app) examine(ctx context.Context, given natsd.Config, call bool) []finding {
	cfg, err := loadConfig()
	if err := cmp.Or(err, overrideNATS(&cfg, given)); err != nil {
		return []finding{{"config", levelFail, err.Error()}}
	}
	found := finding{"config", levelOK, cfg.File}
	if !fileExists(cfg.File) {
		found.Detail += " is not there, so the defaults apply"
	}
	return slices.Concat(
		[]finding{found, checkKeys(cfg)},
		a.checkModels(ctx, cfg, call),
		[]finding{checkPrices(time.Now()), checkSandbox(cfg), checkProgram("bash", levelFail, "commands and checks"), checkProgram("git", levelWarn, "--repo")},
		checkMCP(ctx, cfg),
		[]finding{checkDisk(cfg.SessionDir), checkNATS(ctx, cfg.NATS), a.checkNode(ctx)},
	)
}

func checkKeys(cfg config.Config) finding {
	models, err := registry.New(cfg.Registry, os.Getenv, registry.Options{})
	if err != nil {
		return finding{"keys", levelFail, err.Error()}
	}
	set := slices.DeleteFunc(models.KeyVariables(), func(name string) bool { return os.Getenv(name) == "" })
	for _, name := range slices.Sorted(maps.Keys(cfg.Providers)) {
		if p := cfg.Providers[name]; p.APIKeyFile != "" || p.APIKeyCommand != "" {
			set = append(set, "providers."+name)
		}
	}
	if len(set) == 0 {
		return finding{"keys", levelWarn, "none is set; only a local model can do without"}
	}
	return finding{"keys", levelOK, "set: " + strings.Join(set, ", ")}
}

func (a *app) checkModels(ctx context.Context, cfg config.Config, call bool) (findings []finding) {
	models, err := a.localModels(ctx, cfg)
	switch {
	case err != nil:
		return []finding{{"model", levelFail, err.Error()}}
	case len(models) == 0:
		return []finding{{"model", levelFail, noModel}}
	}
	for _, m := range models {
		findings = append(findings, checkModel(m))
	}
	if call {
		findings = append(findings, callModels(ctx, cfg, slices.DeleteFunc(models, func(m client.Model) bool { return m.Error != "" }))...)
	}
	return findings
}

func checkModel(m client.Model) finding {
	if m.Error != "" {
		return finding{"model", levelFail, m.Name + ": " + m.Error}
	}
	f := finding{"model", levelOK, fmt.Sprintf("%s: window %s (%s), compacts at %s", m.Name, words.Number(m.Window), m.WindowSource, words.Number(m.CompactsAt))}
	if m.Window == 0 {
		f.Level, f.Detail = levelWarn, m.Name+": window unknown, so it compacts only on overflow; set context_window_tokens"
	}
	if !m.Priced {
		f.Level, f.Detail = levelWarn, f.Detail+"; no price, so --max-cost-usd is refused"
	}
	return f
}

func checkSandbox(cfg config.Config) finding {
	status, err := sandboxStatus(cfg)
	switch {
	case err != nil:
		return finding{"sandbox", levelFail, err.Error()}
	case status.Refusal != "":
		return finding{"sandbox", levelFail, "commands are refused: " + status.Refusal}
	case len(status.Gaps) > 0:
		return finding{"sandbox", levelWarn, string(status.Mode) + ": " + strings.Join(status.Gaps, "; ")}
	}
	network := "blocked"
	if cfg.Sandbox.Network == nil {
		network = "limited to registries, code hosts and sandbox.hosts"
	} else if status.Network {
		network = "allowed"
	}
	return finding{"sandbox", levelOK, fmt.Sprintf("%s (namespaces, Landlock ABI %d), network %s", status.Mode, status.Landlock, network)}
}

// checkMCP connects to each server as a node would.
func checkMCP(ctx context.Context, cfg config.Config) (findings []finding) {
	box, err := sandbox.New(cfg.Sandbox)
	if err != nil {
		return nil // checkSandbox says why
	}
	defer box.Close()
	toolbox, err := tools.New(tools.Options{Config: tools.Config{MCPServers: cfg.MCPServers}, Sandbox: box})
	if err != nil {
		return []finding{{"mcp", levelFail, err.Error()}}
	}
	defer toolbox.Close()
	for _, server := range toolbox.MCPStatus(ctx) {
		f := finding{"mcp", levelOK, server.Name + ": " + words.Count(server.Tools, "tool")}
		if server.Error != "" {
			f.Level, f.Detail = levelFail, server.Name+": "+server.Error
		}
		findings = append(findings, f)
	}
	return findings
}

func checkProgram(name string, ifMissing level, neededFor string) finding {
	path, err := exec.LookPath(name)
	if err != nil {
		return finding{name, ifMissing, "not in PATH, and needed for " + neededFor}
	}
	return finding{name, levelOK, path}
}

func checkDisk(sessionDir string) finding {
	dir := nearestExisting(sessionDir)
	probe, err := os.MkdirTemp(dir, ".doctor-")
	if err != nil {
		return finding{"disk", levelFail, "session_dir cannot be written: " + err.Error()}
	}
	defer os.Remove(probe)
	usage, err := disk.Measure(dir)
	free := usage.Free
	f := finding{"disk", levelOK, fmt.Sprintf("%.1f GiB free for %s", float64(free)/(1<<30), sessionDir)}
	switch {
	case err != nil:
		f.Level, f.Detail = levelWarn, err.Error()
	case usage.Short(false):
		f.Level = levelFail
	case free < lowDisk:
		f.Level = levelWarn
	}
	return f
}

// checkNATS connects to an external server as a node would. An embedded one is checked through its node.
func checkNATS(ctx context.Context, c natsd.Config) finding {
	if !c.External() {
		return finding{"nats", levelOK, describeNATS(c)}
	}
	dir, err := os.MkdirTemp("", program+"-")
	if err != nil {
		return finding{"nats", levelFail, err.Error()}
	}
	defer os.RemoveAll(dir)
	link, err := natsd.Start(ctx, natsd.Options{Config: c, Dir: dir, Name: "doctor"})
	if err != nil {
		return finding{"nats", levelFail, err.Error()}
	}
	defer link.Close()
	if jetStream, _ := link.Conn.ConnectedServerJetStream(); !jetStream {
		return finding{"nats", levelFail, "the server at " + link.Conn.ConnectedAddr() + " has JetStream off"}
	}
	if trouble := link.Probe(ctx); trouble.Kind != "" {
		return finding{"nats", levelFail, trouble.Detail}
	}
	f := finding{"nats", levelOK, fmt.Sprintf("server %s at %s; see that it has sync_interval: always", link.Conn.ConnectedServerVersion(), link.Conn.ConnectedAddr())}
	if link.RequiresMaxBytes(ctx) {
		f.Detail += "; its account requires a size for each stream, so they share nats.max_bytes, or else the account's limit"
	}
	return f
}

// checkNode counts the node's sessions, which takes both its token and its NATS.
func (a *app) checkNode(ctx context.Context) finding {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c, err := a.connect()
	if errors.Is(err, errNoNode) {
		return finding{"node", levelOK, "none is running here; 'run' needs none, and 'serve' starts one"}
	} else if err != nil {
		return finding{"node", levelFail, err.Error()}
	}
	stats, err := c.Stats(ctx)
	if err != nil {
		return finding{"node", levelFail, explainConnection(c, err).Error()}
	}
	nodes, _ := c.Nodes(ctx) // it has just answered, and this asks nothing of NATS
	for _, n := range nodes {
		if n.Trouble.Kind != "" {
			return finding{"node", levelFail, n.Name + ": " + n.Trouble.Detail}
		}
	}
	return finding{"node", levelOK, fmt.Sprintf("%s answers, with %s", c.URL, words.Count(stats.Sessions, "session"))}
}
