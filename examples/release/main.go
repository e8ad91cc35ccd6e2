// Release embeds a node with a tool and a provider of its own. It serves the HTTP API
// under /agents/, pursues a goal and prints its events. It needs no key and no network.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	harness "harness-node"
	"harness-node/client"
	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/scripted"
	"harness-node/tool"
)

var (
	dataDir = flag.String("data", "data", "keep the node's data in this `folder`")
	sandbox = flag.String("sandbox", "on", "sandbox `mode`: on, partial or off")
	stay    = flag.Bool("stay", false, "keep serving the console until Ctrl-C")
)

type versionArguments struct {
	Product string `json:"product" jsonschema:"the product's name"`
}

var nextVersion = tool.New("next_version", "Get the version of a product's next release.",
	func(_ context.Context, _ tool.Call, args versionArguments) (tool.Result, error) {
		return tool.Textf("%s 1.4.0", args.Product), nil
	}).ReadOnly()

// script stands in for a model: it asks for the version, writes it down and stops.
func script(request *providers.Request) []events.Part {
	switch len(request.Messages) {
	case 1:
		return []events.Part{scripted.Call("next_version", map[string]string{"product": "lantern"})}
	case 3:
		version := request.Messages[2].Parts[0].Content.String()
		return []events.Part{scripted.Call("write_file", map[string]string{"path": "VERSION", "content": version})}
	default:
		return []events.Part{events.TextPart("VERSION is written.")}
	}
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	node, err := harness.Start(ctx, harness.Options{
		DataDir:   *dataDir,
		Config:    fmt.Sprintf(`{"model": "script/v1", "sandbox": {"mode": %q}}`, *sandbox),
		Tools:     []tool.Tool{nextVersion},
		Providers: map[string]providers.Provider{"script": scripted.Model{Script: script}},
	})
	if err != nil {
		return err
	}
	defer node.Close()

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	token, mux := rand.Text(), http.NewServeMux()
	mux.Handle("/agents/", http.StripPrefix("/agents", node.Handler(token)))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()
	url := fmt.Sprintf("http://%s/agents/", listener.Addr())
	fmt.Println("console:", url, "token:", token)

	// node.Client() would do as well. This is how another program reaches the node.
	if err := pursue(ctx, client.New(url, token)); err != nil {
		return err
	}
	if *stay {
		<-ctx.Done()
	}
	return nil
}

func pursue(ctx context.Context, c *client.Client) error {
	submitted, err := c.Submit(ctx, client.Submission{Goal: events.Goal{
		Condition: "VERSION names the next release of lantern",
		Check:     "grep -q 'lantern 1.4.0' VERSION",
		Evaluator: events.NoEvaluator,
		Limits:    events.Limits{MaxTurns: 3},
	}})
	if err != nil {
		return err
	}
	for update, err := range c.Follow(ctx, client.Stream{Session: submitted.SessionID}) {
		if err != nil {
			return err
		}
		fmt.Println(update.Event.Body.Type())
		switch body := update.Event.Body.(type) {
		case *events.GoalAchieved:
			return nil
		case *events.GoalPaused:
			return fmt.Errorf("the goal was paused: %+v", *body)
		}
	}
	return ctx.Err()
}
