package main

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The baseline is the agent loop that one would write by hand: a slice of messages, encoded
// for each request. It stores nothing, confines nothing, and forgets a finished session.
// It is this program again, in a process of its own, with the model's URL in baselineVariable.
const baselineVariable = "HARNESS_BENCH_BASELINE"

type baseline struct {
	*process
	url string
}

func startBaseline(m *model) baseline {
	addr := freeAddress()
	cmd := exec.CommandContext(ctx, must(os.Executable()), addr)
	cmd.Dir, cmd.Env = notes(), []string{baselineVariable + "=" + m.URL}
	b := baseline{launch(cmd), "http://" + addr}
	b.awaitAnswer(func() error { return b.post(task(1)) })
	return b
}

func (b baseline) post(prompt string) error {
	response, err := web.Post(b.url, "text/plain", strings.NewReader(prompt))
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// serveBaseline runs one session for each request, whose body is the prompt.
func serveBaseline(modelURL, addr string) {
	log.Fatal(http.ListenAndServe(addr, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		converse(modelURL, string(must(io.ReadAll(r.Body))))
	})))
}

type chatMessage struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []chatCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitzero"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

const chatTools = `[{"type":"function","function":{"name":"read_file","parameters":{"type":"object","properties":{"path":{"type":"string"}}}}}]`

func converse(modelURL, prompt string) {
	for history := []chatMessage{{Role: "user", Content: prompt}}; ; {
		reply := complete(modelURL, history)
		if history = append(history, reply); len(reply.Calls) == 0 {
			return
		}
		for _, call := range reply.Calls {
			var arguments struct {
				Path string `json:"path"`
			}
			check(json.Unmarshal([]byte(call.Function.Arguments), &arguments))
			history = append(history, chatMessage{Role: "tool", CallID: call.ID, Content: string(must(os.ReadFile(arguments.Path)))})
		}
	}
}

func complete(modelURL string, history []chatMessage) chatMessage {
	request := must(json.Marshal(struct {
		Model    string         `json:"model"`
		Stream   bool           `json:"stream"`
		Tools    jsontext.Value `json:"tools"`
		Messages []chatMessage  `json:"messages"`
	}{"model", true, jsontext.Value(chatTools), history}))
	response, err := web.Post(modelURL+"/v1/chat/completions", "application/json", bytes.NewReader(request))
	check(err)
	defer response.Body.Close()

	reply := chatMessage{Role: "assistant"}
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		var chunk struct {
			Choices []struct {
				Delta chatMessage `json:"delta"`
			} `json:"choices"`
		}
		if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok && string(data) != "[DONE]" {
			check(json.Unmarshal(data, &chunk))
		}
		for _, choice := range chunk.Choices {
			reply.extend(choice.Delta)
		}
	}
	check(lines.Err())
	return reply
}

func (m *chatMessage) extend(delta chatMessage) {
	m.Content += delta.Content
	for _, call := range delta.Calls {
		if call.ID != "" {
			m.Calls = append(m.Calls, call)
		} else {
			m.Calls[len(m.Calls)-1].Function.Arguments += call.Function.Arguments
		}
	}
}
