package bus

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"harness-node/client"
	"harness-node/internal/api/protocol"
	"harness-node/internal/node/commands"
	"harness-node/internal/node/request"
	"harness-node/internal/refusal"
)

// Each command has these limits to itself, so that a crowd of one holds up no other.
const (
	// Past maxRunning, requests wait their turn.
	maxRunning = 256
	// Past maxSlow, requests for a command that can take minutes are refused.
	maxSlow = 10_000

	// These keep an error within the smallest message that a node's NATS may allow.
	maxHeaderRunes = 200
	maxErrorRunes  = 1000
)

// handler runs each request in a goroutine, since micro hands over one at a time.
//
// When all of a quick command's slots are taken, the handler blocks, and further
// requests wait in NATS's buffer. A slow command could keep them there for minutes, so
// it refuses them instead. It also ends at Stop, so that its caller tries another node.
func (s *Service) handler(c commands.Command) micro.HandlerFunc {
	ctx, slots := s.alive, make(chan struct{}, maxRunning)
	slow := c.Span != commands.Quick
	if slow {
		ctx, slots = s.serving, make(chan struct{}, maxSlow)
	}
	return func(r micro.Request) {
		if slow && len(slots) == cap(slots) {
			s.fail(r, refusal.New(refusal.Full, "%d %s requests are under way: try again later", maxSlow, c.Name))
			return
		}
		slots <- struct{}{}
		started := s.spawn(func() {
			defer func() { <-slots }()
			s.answer(ctx, r, c)
		})
		if !started {
			<-slots
			s.fail(r, request.ErrStopping)
		}
	}
}

func (s *Service) answer(ctx context.Context, r micro.Request, c commands.Command) {
	reply := &payload{limit: int(s.conn.MaxPayload())}
	err := s.recoverPanic(func() error {
		ctx, done, err := s.admit(ctx, r.Headers())
		if err != nil {
			return err
		}
		defer done()
		return run(ctx, c, r.Data(), reply)
	})
	switch {
	case reply.overflowed:
		s.fail(r, refusal.New(refusal.TooLarge, "the reply is larger than NATS's max_payload of %d bytes: ask for less, or use HTTP", reply.limit))
	case err == nil:
		s.respond(r, &nats.Msg{Data: reply.data})
	case ctx.Err() != nil:
		s.fail(r, request.ErrStopping)
	default:
		s.fail(r, err)
	}
}

// admit names the caller. NATS has let it in, so it needs no token, but one that it shows is what counts.
func (s *Service) admit(ctx context.Context, headers micro.Headers) (_ context.Context, done func(), _ error) {
	for name := range headers {
		if strings.EqualFold(name, "Authorization") { // NATS keeps the case of a header's name
			return s.node.Tokens.Admit(ctx, protocol.Bearer(headers.Get(name)))
		}
	}
	return request.WithCaller(ctx, request.BusCaller), func() {}, nil
}

// run takes one message through its command, and writes the reply to w.
func run(ctx context.Context, c commands.Command, message []byte, w io.Writer) error {
	reply, err := c.Run(ctx, func(into any) error { return protocol.DecodeRequest(message, c.Request, into) })
	if err != nil {
		return err
	}
	switch reply := reply.(type) {
	case commands.Value:
		return json.MarshalWrite(w, reply.JSON, protocol.ReplyOptions)
	case commands.Nothing, commands.Page:
		return json.MarshalWrite(w, reply, protocol.ReplyOptions)
	case commands.File:
		return reply(w)
	}
	return fmt.Errorf("the reply to %s does not fit into one message", c.Name)
}

func (s *Service) fail(r micro.Request, err error) {
	status, refused := protocol.Status(err)
	if !refused {
		s.log.Error("request failed", "subject", r.Subject(), "error", err)
	}
	body, _ := json.Marshal(client.Error{Message: brief(err)}, protocol.ReplyOptions) // a string always encodes
	s.respond(r, &nats.Msg{Data: body, Header: nats.Header{
		micro.ErrorCodeHeader: {strconv.Itoa(status)},
		micro.ErrorHeader:     {headerLine(err.Error())},
	}})
}

// respond does not use the request's own methods, which may not be called once the handler has returned.
func (s *Service) respond(r micro.Request, reply *nats.Msg) {
	// The sender chooses where the reply goes, and must not write to the store or the server's API in the node's name.
	reply.Subject = r.Reply()
	if reply.Subject == "" || reply.Subject[0] == '$' || strings.HasPrefix(reply.Subject, s.prefix+".") {
		return
	}
	if err := s.conn.PublishMsg(reply); err != nil {
		s.log.Warn("a reply was not sent", "subject", r.Subject(), "error", err)
	}
}

func brief(err error) string { return fmt.Sprintf("%.*s", maxErrorRunes, err) }

// headerLine keeps text from ending its header, or from steering a terminal that shows it.
func headerLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", maxHeaderRunes, strings.ToValidUTF8(strings.Join(words, " "), "?"))
}

// payload collects a reply, and fails once that is too large for a message.
type payload struct {
	data       []byte
	limit      int
	overflowed bool
}

func (p *payload) Write(b []byte) (int, error) {
	if len(p.data)+len(b) > p.limit {
		p.overflowed = true
		return 0, nats.ErrMaxPayload
	}
	p.data = append(p.data, b...)
	return len(b), nil
}
