package actors_test

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"harness-node/providers/providertest"
)

func says(text string) func(request) reply { return func(request) reply { return reply{Text: text} } }

// inTurn gives the replies one by one, and then goes on with rest.
func inTurn(rest func(request) reply, replies ...reply) func(request) reply {
	return func(r request) reply {
		if len(replies) == 0 {
			return rest(r)
		}
		next := replies[0]
		replies = replies[1:]
		return next
	}
}

// steps makes n different calls, each with a result of so many bytes, and then says done.
func steps(n, size int) func(request) reply {
	step := 0
	return func(request) reply {
		if step++; step > n {
			return reply{Text: "done"}
		}
		return calls(callTo("bash", effect{Say: fmt.Sprint("step-", step), Bytes: size}))
	}
}

func calls(list ...providertest.Call) reply { return reply{Calls: list} }

func callTo[T any](name string, arguments T) providertest.Call {
	data, err := json.Marshal(arguments, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return providertest.Call{Name: name, Arguments: string(data)}
}

func rawTool(name, arguments string) providertest.Call {
	return providertest.Call{Name: name, Arguments: arguments}
}
