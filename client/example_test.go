package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	harness "harness-node"
	"harness-node/client"
	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/scripted"
)

func Example() {
	url, token, stop := serve()
	defer stop()
	ctx, c := context.Background(), client.New(url, token)

	submitted, err := c.Submit(ctx, client.Submission{
		ID:   "greeting-1", // sending it again starts nothing new
		Goal: events.Goal{Condition: "Greet the reader.", Limits: events.Limits{MaxTurns: 3}},
	})
	check(err)
	end, err := c.Wait(ctx, submitted.SessionID, client.UntilGoalDone)
	check(err)
	fmt.Println(end.Goal.Achieved, end.Goal.LastReason)
	// Output: true the reader was greeted
}

func ExampleClient_Follow() {
	url, token, stop := serve()
	defer stop()
	ctx, c := context.Background(), client.New(url, token)

	session, err := c.Create(ctx, client.NewSession{})
	check(err)
	_, err = c.Prompt(ctx, session.ID, client.Text("Anyone there?"))
	check(err)
	for update, err := range c.Follow(ctx, client.Stream{Session: session.ID}) {
		check(err)
		switch body := update.Event.Body.(type) {
		case *events.MessageAdded:
			fmt.Printf("%s: %s\n", body.Message.Role, body.Message.Text())
		case *events.TurnEnd:
			return
		}
	}
	// Output:
	// user: Anyone there?
	// assistant: Hello.
}

func ExampleClient_Sessions() {
	url, token, stop := serve()
	defer stop()
	ctx, c := context.Background(), client.New(url, token)

	for _, team := range []string{"web", "data"} {
		_, err := c.Create(ctx, client.NewSession{Labels: map[string]string{"team": team}})
		check(err)
	}
	for session, err := range c.Sessions(ctx, client.Filter{Labels: map[string]string{"team": "web"}}) {
		check(err)
		fmt.Println(session.Labels, session.Status())
	}
	// Output: map[team:web] idle
}

// serve stands in for "harness-node serve", with a scripted model.
func serve() (url, token string, stop func()) {
	model := scripted.Model{Script: func(r *providers.Request) []events.Part {
		if r.Purpose == events.PurposeEvaluation {
			return []events.Part{events.TextPart("MET: the reader was greeted")}
		}
		return []events.Part{events.TextPart("Hello.")}
	}}
	dir, err := os.MkdirTemp("", "example")
	check(err)
	n, err := harness.Start(context.Background(), harness.Options{
		DataDir:   dir,
		Config:    `{"model": "scripted/greeter"}`,
		Providers: map[string]providers.Provider{"scripted": model},
	})
	check(err)
	server := httptest.NewServer(n.Handler("secret"))
	return server.URL, "secret", func() {
		server.Close()
		n.Close()
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
