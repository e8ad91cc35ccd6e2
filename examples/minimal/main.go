// Minimal pursues the goal in its arguments, with one tool of its own.
// It needs a provider's key, such as ANTHROPIC_API_KEY.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	harness "harness-node"
	"harness-node/client"
	"harness-node/events"
	"harness-node/tool"
)

func main() {
	if err := run(context.Background(), strings.Join(os.Args[1:], " ")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, condition string) error {
	today := tool.New("today", "Get today's date.", func(context.Context, tool.Call, struct{}) (tool.Result, error) {
		return tool.Result{Text: time.Now().Format(time.DateOnly)}, nil
	})
	node, err := harness.Start(ctx, harness.Options{DataDir: "data", Tools: []tool.Tool{today.ReadOnly()}})
	if err != nil {
		return err
	}
	defer node.Close()

	goal := events.Goal{Condition: condition, Limits: events.Limits{MaxTurns: 5}}
	submitted, err := node.Client().Submit(ctx, client.Submission{Goal: goal})
	if err != nil {
		return err
	}
	end, err := node.Client().Wait(ctx, submitted.SessionID, client.UntilGoalDone)
	if err == nil {
		fmt.Println("achieved:", end.Goal.Achieved, end.Goal.LastReason)
	}
	return err
}
