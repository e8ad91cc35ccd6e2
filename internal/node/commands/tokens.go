package commands

import (
	"context"
	"net/http"
	"sync"

	"harness-node/client"
	"harness-node/internal/node"
	"harness-node/internal/node/request"
)

// tokenRows say who may call, and who is calling.
func tokenRows(n *node.Node) []Command {
	table := sync.OnceValue(func() []Command { return Table(n) })
	return []Command{{
		Name: "whoami", Summary: "Say who the caller is, and what it may do", Role: Viewer,
		Route: get("/whoami", "whoami"),
		Handler: Report(func(ctx context.Context) (client.Identity, error) {
			identity := client.Identity{Token: n.Tokens.Describe(request.CallerOf(ctx))}
			for _, c := range table() {
				if c.Role == Anyone || identity.Role.Covers(c.Role) {
					identity.Operations = append(identity.Operations, c.Route.OperationID)
				}
			}
			return identity, nil
		}),
	}, {
		Name: "create_token", Summary: "Make a named token, whose secret is given only once", Role: Admin,
		Route:   post("/token", http.StatusCreated, "createToken"),
		Handler: bodyOnly(n.Tokens.Create),
	}, {
		Name: "tokens", Summary: "List the named tokens", Role: Admin,
		Route:   get("/token", "listTokens"),
		Handler: Report(n.Tokens.List),
	}, {
		Name: "set_token_budget", Summary: "Replace a token's daily budget", Role: Admin,
		Route: post("/token/{name}/budget", http.StatusOK, "setTokenBudget"),
		Handler: Call(func(ctx context.Context, r setBudget) (client.Token, error) {
			return n.Tokens.SetBudget(ctx, r.Name, r.Body)
		}),
	}, {
		Name: "revoke_token", Summary: "End a token on every node", Role: Admin,
		Route:   del("/token/{name}", "revokeToken"),
		Handler: newHandler(Content{}, func(ctx context.Context, r toToken) (Reply, error) { return Nothing{}, n.Tokens.Revoke(ctx, r.Name) }),
	}}
}

type toToken struct {
	Name string `json:"name" path:"name" doc:"The token's name"`
	idempotencyKey
}

type setBudget struct {
	toToken
	Body client.TokenBudget `json:",embed"`
}
