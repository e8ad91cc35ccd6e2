package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

func (a *app) nodesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "nodes", Short: "List the nodes and their load"}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		list := c.AllNodes
		if a.json { // programs count these as the running nodes
			list = c.Nodes
		}
		nodes, err := list(ctx)
		if err != nil {
			return err
		}
		return table(a, nodes, "No node is running.", []string{"NAME", "STATE", "SESSIONS", "VERSION"}, func(n client.Node) []term.Cell {
			row := term.Cells(n.Name, "ready", fmt.Sprint(words.Number(n.Sessions), " of ", words.Number(n.Capacity)), n.Version)
			switch {
			case !n.DownSince.IsZero():
				row[1], row[2] = term.Cell{Text: "down since " + n.DownSince.Local().Format(time.DateTime), Style: term.Red}, term.Cell{}
			case n.Draining:
				row[1] = term.Cell{Text: "draining", Style: term.Yellow}
			case n.Trouble.Kind != "":
				row[1] = term.Cell{Text: term.Line(strings.ReplaceAll(string(n.Trouble.Kind), "_", " ")), Style: term.Red}
			}
			return row
		})
	}))
}
