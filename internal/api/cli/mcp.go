package cli

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"harness-node/internal/api/mcp"
)

func (a *app) mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Let an interactive agent hand goals to a node, as an MCP server on standard input and output",
	}
	a.serverFlag(cmd)
	return a.local(cmd, func(ctx context.Context, _ []string) error {
		return mcp.NewServer(a.version, a.connect).Run(ctx, &sdk.StdioTransport{})
	})
}
