package cli

import (
	"context"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/config"
	"harness-node/internal/util/words"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make, list and revoke named tokens",
		Example: `  harness-node token create nightly --role submitter --max-cost-usd-per-day 50
  harness-node token revoke nightly`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.createTokenCommand(), a.listTokensCommand(), a.tokenBudgetCommand(), a.revokeTokenCommand(), a.whoAmICommand())
	return cmd
}

func (a *app) createTokenCommand() *cobra.Command {
	var asked client.NewToken
	cmd := &cobra.Command{Use: "create NAME --role ROLE", Short: "Make a token, and print it this once", Args: cobra.ExactArgs(1)}
	cmd.Flags().StringVar((*string)(&asked.Role), "role", "", "the token's `role`: viewer, submitter, operator or admin")
	cmd.Flags().Func("max-cost-usd-per-day", "the `dollars` that its sessions may spend in a day of UTC", func(s string) (err error) {
		asked.TokenBudget, err = parseBudget(s)
		return err
	})
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		asked.Name = args[0]
		made, err := c.CreateToken(ctx, asked)
		if err != nil {
			return err
		}
		a.errs.Printf("This token is shown only once. Its holder sets %s to it.\n", config.TokenVariable)
		return a.result(made, made.Secret)
	}))
}

func parseBudget(text string) (b client.TokenBudget, err error) {
	const most = 1e12 // which also keeps out infinity
	if text == "none" {
		return b, nil
	}
	if b.MaxCostUSDPerDay, err = strconv.ParseFloat(text, 64); err == nil && b.MaxCostUSDPerDay > 0 && b.MaxCostUSDPerDay < most {
		return b, nil
	}
	return b, usagef(`a budget is a number of dollars above 0, or "none", not %q`, text)
}

func (a *app) listTokensCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens, with what each has spent today"}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		tokens, err := c.Tokens(ctx)
		if err != nil {
			return err
		}
		return table(a, tokens, "There are no named tokens.", []string{"NAME", "ROLE", "TODAY", "CREATED"}, func(t client.Token) []term.Cell {
			return term.Cells(t.Name, string(t.Role), spentToday(t), t.CreatedAt.Local().Format(time.DateOnly))
		})
	}))
}

func spentToday(t client.Token) string {
	if t.MaxCostUSDPerDay == 0 {
		return words.Dollars(t.SpentTodayUSD)
	}
	return words.Dollars(t.SpentTodayUSD) + " of " + words.Dollars(t.MaxCostUSDPerDay)
}

func (a *app) tokenBudgetCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "budget NAME DOLLARS|none", Short: "Change what a token may spend in a day", Args: cobra.ExactArgs(2)}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		budget, err := parseBudget(args[1])
		if err != nil {
			return err
		}
		t, err := c.SetTokenBudget(ctx, args[0], budget)
		if err != nil {
			return err
		}
		return a.result(t, t.Name+" has spent "+spentToday(t)+" today.")
	}))
}

func (a *app) revokeTokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "End a token on every node; its sessions go on", Args: cobra.ExactArgs(1)}
	return a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if err := c.RevokeToken(ctx, args[0]); err != nil {
			return err
		}
		return a.result(nil, "Revoked "+args[0]+".")
	})
}

func (a *app) whoAmICommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show the name and role of the token in use"}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		me, err := c.WhoAmI(ctx)
		if err != nil {
			return err
		}
		sentence := me.Name + ", with the role " + string(me.Role)
		if !me.CreatedAt.IsZero() {
			sentence += ", has spent " + spentToday(me.Token) + " today"
		}
		return a.result(me, sentence)
	}))
}
