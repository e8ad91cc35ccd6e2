package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

func (a *app) nodesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: "List the running nodes and their load"}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		nodes, err := c.Nodes(ctx)
		if err != nil {
			return err
		}
		return table(a, nodes, "No node is running.", []string{"NAME", "STATE", "SESSIONS", "VERSION"}, func(n client.Node) []term.Cell {
			row := term.Cells(n.Name, "ready", fmt.Sprint(words.Number(n.Sessions), " of ", words.Number(n.Capacity)), n.Version)
			if n.Draining {
				row[1] = term.Cell{Text: "draining", Style: term.Yellow}
			} else if n.Trouble.Kind != "" {
				row[1] = term.Cell{Text: term.Line(strings.ReplaceAll(string(n.Trouble.Kind), "_", " ")), Style: term.Red}
			}
			return row
		})
	}))
}
