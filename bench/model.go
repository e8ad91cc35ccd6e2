package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"

	"harness-node/providers/providertest"
)

const (
	// countdown is followed by the number of tool calls still to make. The last one in a
	// request tells the model where that session stands, so it needs no state and no parser.
	countdown = "Calls left: "
	// The agents read so many different files, of about so many bytes.
	noteFiles = 100
	noteBytes = 2000
)

// task is a prompt that takes so many steps. Each but the last calls a tool.
func task(steps int) string { return fmt.Sprintf("Study the notes. %s%d.", countdown, steps-1) }

// script is how the model behaves.
type script struct {
	// call makes a step's tool call. It has to vary, or the node would see a loop and stop it.
	call    func(left int) providertest.Call
	latency time.Duration
	// called, if set, is told of each request.
	called func()
}

var reading = script{call: func(left int) providertest.Call {
	return providertest.Call{Name: "read_file", Arguments: fmt.Sprintf(`{"path":"%d.txt"}`, left%noteFiles)}
}}

func (s script) answer(r providertest.Request) providertest.Reply {
	if s.called != nil {
		s.called()
	}
	switch r.Purpose {
	case "evaluation":
		return providertest.Reply{Text: "MET: the notes were studied."}
	case "summary":
		return providertest.Reply{Text: "Many notes were read, and none was remarkable."}
	}
	var left int
	rest := r.Body[bytes.LastIndex(r.Body, []byte(countdown))+len(countdown):]
	must(fmt.Sscanf(string(rest[:min(len(rest), 12)]), "%d", &left))
	if left == 0 {
		return providertest.Reply{Text: "That was the last one.", Delay: s.latency}
	}
	call := s.call(left)
	call.ID = fmt.Sprintf("call_%x", rand.Uint64())
	text := fmt.Sprintf("Nothing remarkable so far, so I will go on to the next. %s%d.", countdown, left-1)
	return providertest.Reply{Text: text, Calls: []providertest.Call{call}, Delay: s.latency}
}

// model serves a script from the benchmark's own process.
type model struct {
	*httptest.Server
	provider *providertest.Server
}

func (s script) serve() *model {
	provider := &providertest.Server{Answer: s.answer, Cheap: true}
	return &model{httptest.NewServer(provider), provider}
}

func (m *model) calls() int { return m.provider.Stats().Answered }

// notes is the folder in which the agents work.
var notes = sync.OnceValue(func() string {
	dir := must(os.MkdirTemp(scratch, "notes"))
	for i := range noteFiles {
		var text strings.Builder
		for line := 0; text.Len() < noteBytes; line++ {
			fmt.Fprintf(&text, "\tThe \"Reading\" of gauge %d on day %d was %d, which is within the usual range.\n", i, line, i*line)
		}
		writeFile(dir, fmt.Sprint(i, ".txt"), []byte(text.String()))
	}
	return dir
})
