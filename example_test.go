package harness_test

import (
	"context"
	"fmt"
	"os"

	harness "harness-node"
	"harness-node/client"
	"harness-node/events"
	"harness-node/providers"
	"harness-node/providers/scripted"
	"harness-node/tool"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	type city struct {
		Name string `json:"name"`
	}
	weather := tool.New("weather", "Get a city's weather.", func(_ context.Context, _ tool.Call, c city) (tool.Result, error) {
		return tool.Textf("It rains in %s.", c.Name), nil
	})
	// This model calls the tool, and then repeats what it said.
	model := scripted.Model{Script: func(r *providers.Request) []events.Part {
		if last := r.Messages[len(r.Messages)-1]; last.Role == events.RoleTool {
			return []events.Part{events.TextPart(last.Parts[0].Content.String())}
		}
		return []events.Part{scripted.Call("weather", map[string]string{"name": "Bergen"})}
	}}

	node, err := harness.Start(ctx, harness.Options{
		DataDir:   dir,
		Config:    `{"model": "mine/v1"}`,
		Tools:     []tool.Tool{weather.ReadOnly()},
		Providers: map[string]providers.Provider{"mine": model},
	})
	if err != nil {
		panic(err)
	}
	defer node.Close()

	// Errors are left out here for brevity.
	c := node.Client()
	session, _ := c.Create(ctx, client.NewSession{})
	_, _ = c.Prompt(ctx, session.ID, client.Text("Do I need an umbrella?"))
	_, _ = c.Wait(ctx, session.ID, client.UntilIdle)
	messages, _ := c.Messages(ctx, session.ID, false)
	fmt.Println(messages[len(messages)-1].Text())
	// Output: It rains in Bergen.
}
