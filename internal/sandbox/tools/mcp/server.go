package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/singleflight"

	"harness-node/events"
	"harness-node/internal/sandbox"
	"harness-node/tool"
)

const (
	connectTimeout = time.Minute
	pingTimeout    = 5 * time.Second
	// firstWithoutPing is a version of the protocol. Versions are dates, so they sort as text.
	firstWithoutPing = "2026-07-28"
)

// server is the node's connection to one MCP server, made again whenever it breaks.
type server struct {
	name    string
	config  Config
	sandbox *sandbox.Sandbox
	logger  *slog.Logger
	life    context.Context

	dialing   singleflight.Group
	tried     chan struct{} // closed after the first attempt to connect
	triedOnce sync.Once

	mu      sync.Mutex
	session *sdk.ClientSession
	tools   map[string]remoteTool // by the name that models use; replaced whole, never changed
	calls   map[*call]bool
	// instructions are what the server last said about the use of its tools.
	instructions string
}

// call is a call under way.
type call struct{ fail context.CancelCauseFunc }

func (s *server) listed() map[string]remoteTool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tools
}

func (s *server) call(ctx context.Context, c events.ToolCall) (tool.Result, error) {
	session, err := s.ready(ctx)
	if err != nil {
		return tool.Result{}, fmt.Errorf("not sent, because the server is unavailable: %w", err)
	}
	t, found := s.listed()[c.Name]
	if !found {
		return tool.Result{}, errors.New("the server has no such tool")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.timeout(), fmt.Errorf("no answer in %s", s.config.timeout()))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer s.track(&call{fail})()
	defer context.AfterFunc(s.life, cancel)()

	result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: t.remoteName, Arguments: c.Arguments})
	if err == nil {
		return resultOf(result), nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if _, answered := errors.AsType[*jsonrpc.Error](err); !answered {
		s.forget(session)
		go session.Close() // which first lets other sessions' calls finish
	}
	return tool.Result{}, fmt.Errorf("%w (the call may have taken effect, and was not repeated)", s.withoutURL(err))
}

func (s *server) track(c *call) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[c] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, c)
	}
}

// blame fails the call that an unreadable message must have been meant for. Among
// several calls there is no telling, so the one that lost its answer times out.
func (s *server) blame(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.calls) == 1 {
		for c := range s.calls {
			c.fail(err)
		}
	}
}

// ready finds a dead connection with a ping, since a call cannot be sent twice. It does
// not ping a server with calls under way, which may only be too busy to answer.
func (s *server) ready(ctx context.Context) (*sdk.ClientSession, error) {
	s.mu.Lock()
	session, idle := s.session, len(s.calls) == 0
	s.mu.Unlock()
	if session != nil && idle && !answers(ctx, session) && ctx.Err() == nil {
		s.drop(session)
	}
	return s.connect(ctx)
}

func answers(ctx context.Context, session *sdk.ClientSession) bool {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	if session.InitializeResult().ProtocolVersion >= firstWithoutPing {
		_, err := session.ListTools(ctx, nil)
		return err == nil
	}
	err := session.Ping(ctx, nil)
	refusal, refused := errors.AsType[*jsonrpc.Error](err)
	return err == nil || (refused && refusal.Code == jsonrpc.CodeMethodNotFound)
}

// forget makes the next call connect anew.
func (s *server) forget(session *sdk.ClientSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session == session {
		s.session = nil
	}
}

func (s *server) drop(session *sdk.ClientSession) {
	s.forget(session)
	_ = session.Close() // it is broken, or no longer wanted
}

// connect returns the current connection, or a new one. An attempt goes on after ctx ends.
func (s *server) connect(ctx context.Context) (*sdk.ClientSession, error) {
	select {
	case attempt := <-s.connectSoon():
		return attempt.Val.(*sdk.ClientSession), attempt.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *server) connectSoon() <-chan singleflight.Result {
	return s.dialing.DoChan("", func() (any, error) {
		defer s.triedOnce.Do(func() { close(s.tried) })
		s.mu.Lock()
		session := s.session
		s.mu.Unlock()
		if session != nil {
			return session, nil
		} else if err := s.life.Err(); err != nil {
			return session, err
		}
		session, err := s.dial()
		if err != nil {
			err = s.withoutURL(err)
			s.logger.Warn("MCP server unavailable", "server", s.name, "error", err)
		}
		return session, err
	})
}

func (s *server) dial() (*sdk.ClientSession, error) {
	ctx, cancel := context.WithTimeout(s.life, connectTimeout)
	defer cancel()
	session, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	tools, err := s.list(ctx, session)
	if err != nil {
		_ = session.Close()
		return nil, fmt.Errorf("listing tools: %w", err)
	}
	s.mu.Lock()
	s.session, s.tools, s.instructions = session, tools, session.InitializeResult().Instructions
	s.mu.Unlock()
	go func() {
		_ = session.Wait() // the calls that it cut short report the cause
		s.drop(session)
	}()
	return session, nil
}
