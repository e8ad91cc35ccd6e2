package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/demo"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
	"harness-node/internal/node"
	"harness-node/internal/sandbox"
	"harness-node/internal/util/words"
	"harness-node/providers"
	"harness-node/providers/scripted"
)

// demoPace is the pause between the model's words, when a person is watching.
const demoPace = 25 * time.Millisecond

func (a *app) demoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "demo", Short: "Watch a scripted model repair a small project; needs no key and no network"}
	return a.withJSON(a.local(cmd, func(ctx context.Context, _ []string) error {
		if _, err := exec.LookPath("bash"); err != nil {
			return fmt.Errorf("the demo's project is written for bash: %w", err)
		}
		dir, err := os.MkdirTemp("", program+"-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		return a.demo(ctx, dir)
	}))
}

func (a *app) demo(ctx context.Context, dir string) error {
	project := filepath.Join(dir, "invoice")
	if err := demo.WriteProject(project); err != nil {
		return err
	}
	cfg := config.Default()
	cfg.Model, cfg.ContextWindowTokens = "scripted/demo", demo.Window
	cfg.SessionDir, cfg.File, cfg.WorkdirRoots = filepath.Join(dir, "data"), filepath.Join(dir, "config.json"), []string{project}
	cfg.DrainGraceS = 0
	cfg.Sandbox.Mode = sandbox.Strongest()
	model := scripted.Model{Script: demo.Script()}
	if a.out.Terminal() {
		model.Pace = demoPace
	}
	n, err := a.embed(ctx, cfg, node.Options{Providers: map[string]providers.Provider{"scripted": model}})
	if err != nil {
		return err
	}
	defer n.Close()

	a.introduceDemo(cfg.Sandbox.Mode)
	submitted, err := n.Client.Submit(ctx, client.Submission{Goal: demo.Goal, NewSession: client.NewSession{Workdir: project}})
	if err != nil {
		return err
	}
	if err := a.follow(ctx, n.Client, events.Session{ID: submitted.SessionID}); err != nil {
		return err
	}
	a.hint("Now with a real model. Set ANTHROPIC_API_KEY, OPENAI_API_KEY or\nGEMINI_API_KEY, and in your own project", a.commandLine("run", "Make the tests pass", "--check", "go test ./..."))
	return nil
}

func (a *app) introduceDemo(mode sandbox.Mode) {
	out := a.out
	if a.json {
		out = a.errs
	}
	out.Printf("%s\n\n", out.Paint(term.Bold, program+" demo"))
	out.Printf("The model here is %s: its words and calls are fixed, and no LLM is\n", out.Paint(term.Yellow.Strong(), "a script"))
	out.Printf("asked. The tools, the check, the journal and the compaction are real.\n")
	out.Printf("The bar on the right is its context, a window of only %s tokens.\n", words.Number(demo.Window))
	if mode == sandbox.ModeOff {
		out.Printf("%s\n", out.Paint(term.Yellow, "This machine has no sandbox, so the script's fixed commands run without one."))
	} else {
		out.Printf("Commands run in the sandbox, in a temporary folder.\n")
	}
	out.Printf("\n")
}
