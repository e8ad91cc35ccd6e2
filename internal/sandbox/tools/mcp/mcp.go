// Package mcp offers the tools of the operator's MCP servers. A node has one connection
// to each server, which its sessions share.
package mcp

import (
	"context"
	"iter"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/tool"
)

// Servers holds every configured server. It is safe for concurrent use.
type Servers struct {
	all    []*server // by name
	cancel context.CancelFunc
}

// New connects to nothing yet. The configurations must be valid.
func New(configs map[string]Config, box *sandbox.Sandbox, logger *slog.Logger) *Servers {
	life, cancel := context.WithCancel(context.Background())
	servers := &Servers{cancel: cancel}
	for _, name := range slices.Sorted(maps.Keys(configs)) {
		servers.all = append(servers.all, &server{
			name: name, config: configs[name], sandbox: box, logger: logger, life: life,
			tried: make(chan struct{}), calls: map[*call]bool{},
		})
	}
	return servers
}

// Tools returns each server's tools as it last listed them. It waits only for a server's
// first attempt to connect; one that has never answered is left out, and tried again.
func (ss *Servers) Tools(ctx context.Context) []tool.Tool {
	for _, s := range ss.all {
		if s.listed() == nil {
			s.connectSoon()
		}
	}
	var tools []tool.Tool
	for _, s := range ss.all {
		select {
		case <-s.tried:
		case <-ctx.Done():
		}
		for _, t := range s.listed() {
			tools = append(tools, t)
		}
	}
	return tools
}

// Instructions yields, by name, what each server that has answered says about the use of its tools.
func (ss *Servers) Instructions() iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for _, s := range ss.all {
			s.mu.Lock()
			text := s.instructions
			s.mu.Unlock()
			if !yield(s.name, text) {
				return
			}
		}
	}
}

// Status is how connecting to a server went.
type Status struct {
	Name  string `json:"name"`
	Tools int    `json:"tools"`
	Error string `json:"error,omitzero"`
}

// Status connects to each server.
func (ss *Servers) Status(ctx context.Context) []Status {
	statuses := make([]Status, len(ss.all))
	var wg sync.WaitGroup
	for i, s := range ss.all {
		wg.Go(func() {
			_, err := s.connect(ctx)
			statuses[i] = Status{Name: s.name, Tools: len(s.listed())}
			if err != nil {
				statuses[i].Error = err.Error()
			}
		})
	}
	wg.Wait()
	return statuses
}

// Find returns the tool with this name, or nil if the name belongs to none of the servers.
// A session may know the tool from before a restart, when its server has not listed it
// yet. Whether the server still has it then shows when it is run.
func (ss *Servers) Find(name string) tool.Tool {
	for _, s := range ss.all {
		if t, listed := s.listed()[name]; listed {
			return t
		} else if strings.HasPrefix(name, namespace(s.name)) {
			return remoteTool{server: s, spec: events.ToolSpec{Name: name}}
		}
	}
	return nil
}

// Close ends every connection, and the servers that the node started.
func (ss *Servers) Close() {
	ss.cancel()
	var wg sync.WaitGroup
	for _, s := range ss.all {
		wg.Go(func() {
			if session, err := s.connect(context.Background()); err == nil {
				s.drop(session)
			}
		})
	}
	wg.Wait()
}
