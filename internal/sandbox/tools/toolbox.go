// Package tools holds what an agent can do in its workspace: run commands, read and
// change files, use skills and call MCP servers.
package tools

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"slices"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/internal/sandbox/resources"
	"harness-node/internal/sandbox/secrets"
	"harness-node/internal/sandbox/tools/mcp"
	"harness-node/tool"
)

// Config holds the operator's keys for tools.
type Config struct {
	// SkillDirs are folders of skill folders: absolute, or beginning "~/".
	SkillDirs  []string              `json:"skill_dirs,omitempty"`
	MCPServers map[string]mcp.Config `json:"mcp_servers,omitempty"`
	// MaxCommands is how many commands and checks may run at once. Zero is the default.
	MaxCommands int `json:"max_commands,omitzero"`
}

// Validate returns an error that names the first bad key.
func (c Config) Validate() error {
	if c.MaxCommands < 0 {
		return fmt.Errorf("max_commands: must be at least 1, not %d", c.MaxCommands)
	}
	if _, err := sandbox.ExpandPaths("skill_dirs", c.SkillDirs); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(c.MCPServers)) {
		if err := c.MCPServers[name].Validate(name); err != nil {
			return err
		}
	}
	return nil
}

// Options is what a Toolbox works with.
type Options struct {
	Config
	// Custom are the program's own tools, which are offered beside the built-in ones.
	Custom  []tool.Tool
	Sandbox *sandbox.Sandbox
	// Secrets are the node's own, which no result may show. It may be nil.
	Secrets *secrets.Set
	// CacheDir, if set, keeps a build cache for each workdir from one session to the next.
	// Nodes on one machine may share it.
	CacheDir string
	// Logger may be nil.
	Logger *slog.Logger
}

// Toolbox serves all the sessions of a node. It is safe for concurrent use.
type Toolbox struct {
	sandbox *sandbox.Sandbox
	secrets *secrets.Set
	caches  *caches
	logger  *slog.Logger
	// skills are the operator's, and skillRoots their folders, which every session may read.
	// They are held open, since one that lies in a workspace could be replaced by a link.
	skills     []skill
	skillRoots []*os.Root
	// tools holds the built-in and custom tools by name.
	tools   map[string]tool.Tool
	servers *mcp.Servers
	jobs    jobs
	turns   *resources.Turns
	// draining ends with Drain.
	draining context.Context
	drain    context.CancelFunc
}

// New returns a toolbox. It starts no process: MCP servers start when first needed.
func New(o Options) (*Toolbox, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	tools, err := byName(o.Custom)
	if err != nil {
		return nil, err
	}
	t := &Toolbox{tools: tools, sandbox: o.Sandbox, secrets: cmp.Or(o.Secrets, new(secrets.Set)), caches: &caches{dir: o.CacheDir}, logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
	t.draining, t.drain = context.WithCancel(context.Background())
	t.turns = resources.NewTurns(cmp.Or(o.MaxCommands, commandsPerCore*runtime.NumCPU()), o.Sandbox.Short)
	if err := t.loadSkills(o.SkillDirs); err != nil {
		return nil, err
	}
	t.servers = mcp.New(o.MCPServers, o.Sandbox, t.logger)
	return t, nil
}

// Describe returns the system prompt and the tools, sorted by name, for a session that
// works in dir. An empty dir stands for an empty workspace.
func (t *Toolbox) Describe(ctx context.Context, dir string) (system string, specs []events.ToolSpec, err error) {
	var instructions []section
	skills := t.skills
	if dir != "" {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return "", nil, fmt.Errorf("workspace: %w", err)
		}
		defer root.Close()
		if instructions, err = t.projectInstructions(root); err != nil {
			return "", nil, err
		}
		skills = slices.Concat(skills, t.workspaceSkills(root))
	}
	specs = t.specs(ctx) // which waits for the MCP servers
	return systemPrompt(append(instructions, t.serverSections()...), skills), specs, ctx.Err()
}

// MCPStatus connects to each MCP server, and says how that went.
func (t *Toolbox) MCPStatus(ctx context.Context) []mcp.Status { return t.servers.Status(ctx) }

// HasJobs reports whether any of a session's background jobs is running.
func (t *Toolbox) HasJobs(sessionID string) bool {
	t.jobs.mu.Lock()
	defer t.jobs.mu.Unlock()
	return len(t.jobs.where(func(j *job) bool { return j.session == sessionID && !j.ended() })) > 0
}

// StopJobs kills a session's background jobs, waits for them and forgets them.
func (t *Toolbox) StopJobs(sessionID string) {
	t.jobs.stop(func(j *job) bool { return j.session == sessionID })
}

// Drain turns back the calls that wait to start a command. Cut off at the end of the
// node's grace, they would leave the model in doubt whether they had run.
func (t *Toolbox) Drain() { t.drain() }

// Close stops all jobs and MCP servers. The sandbox stays the caller's to close.
func (t *Toolbox) Close() {
	t.jobs.stop(func(*job) bool { return true })
	t.servers.Close()
	for _, root := range t.skillRoots {
		root.Close()
	}
}
