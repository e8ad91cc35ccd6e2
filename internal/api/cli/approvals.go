package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/words"
)

func shortApprovalID(a events.Approval) string {
	return events.ApprovalID(shortID(a.SessionID), a.CallID)
}

func (a *app) approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "approvals", Short: "List the tool calls that wait for a decision"}
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		approvals, err := take(c.Approvals(ctx), 0)
		if err != nil {
			return err
		}
		if len(approvals) == 0 && !a.json {
			a.errs.Printf("No call waits for a decision.\n")
		}
		// Not a table, which would clip the very thing that is being approved.
		for i, approval := range approvals {
			if a.json {
				err = a.out.JSON(approval)
				continue
			}
			if i > 0 {
				a.out.Printf("\n")
			}
			a.out.Fields(describeApproval(approval))
		}
		return err
	}))
}

func describeApproval(approval events.Approval) []term.Field {
	asked := words.Span(time.Since(approval.RequestedAt)) + " ago"
	if !approval.ExpiresAt.IsZero() {
		asked += ", expires in " + words.Span(time.Until(approval.ExpiresAt))
	}
	return []term.Field{
		{Name: "Approval", Value: shortApprovalID(approval)},
		{Name: "Call", Value: term.Line(approval.Tool) + " " + term.CleanJSON(approval.Arguments), Style: term.Bold},
		{Name: "Rule", Value: approval.Rule},
		{Name: "Asked", Value: asked},
	}
}

func (a *app) approveCommand() *cobra.Command {
	return a.decideCommand("approve", "Let a waiting tool call run", events.DecisionApproved)
}

func (a *app) denyCommand() *cobra.Command {
	return a.decideCommand("deny", "Refuse a waiting tool call", events.DecisionDenied)
}

func (a *app) decideCommand(name, short string, decision events.Decision) *cobra.Command {
	cmd := &cobra.Command{
		Use:               name + " APPROVAL",
		Short:             short,
		Long:              short + ". APPROVAL is an ID from 'approvals', or a session's ID for the call that it now waits with.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeSession(events.StatusApproval),
	}
	note := cmd.Flags().String("note", "", "`text` for the model, such as what to do instead")
	return a.withJSON(a.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		approval, err := findApproval(ctx, c, args[0])
		if err != nil {
			return err
		}
		accepted, err := c.Decide(ctx, approval.ID, client.Decision{Decision: decision, Note: *note})
		if err != nil {
			return err
		}
		return a.result(accepted, fmt.Sprintf("Call %s: %s %s", decision, approval.Tool, term.CleanJSON(approval.Arguments)))
	}))
}

func findApproval(ctx context.Context, c *client.Client, typed string) (events.Approval, error) {
	session, callID, named := strings.Cut(typed, "-")
	id, err := resolve(ctx, c, session)
	if err != nil {
		return events.Approval{}, err
	}
	switch s, err := c.Session(ctx, id); {
	case err != nil:
		return events.Approval{}, err
	case s.Approval == nil:
		return events.Approval{}, failf(exitConflict, "%s has no call that waits for a decision", id)
	case named && s.Approval.CallID != callID:
		return events.Approval{}, failf(exitConflict, "%s does not wait for a decision; another call of that session does", typed)
	default:
		return *s.Approval, nil
	}
}
