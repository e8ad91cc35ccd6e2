package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"harness-node/internal/sandbox"
)

const (
	maxMessageBytes = 16 << 20
	// exitGrace is how long a program has to exit once its input is closed.
	exitGrace = time.Second
)

var (
	errGarbage  = errors.New("the server sent something that is not JSON-RPC")
	errTooLarge = fmt.Errorf("the server sent a message of more than %d bytes", maxMessageBytes)
)

func (s *server) open(ctx context.Context) (*sdk.ClientSession, error) {
	client := sdk.NewClient(&sdk.Implementation{Name: "harness-node", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	if s.config.URL != "" {
		transport, err := s.overHTTP()
		if err != nil {
			return nil, err
		}
		return client.Connect(ctx, transport, nil)
	}
	p, err := s.startProgram()
	if err != nil {
		return nil, err
	}
	messages, filtered := io.Pipe()
	go func() { filtered.CloseWithError(copyMessages(filtered, p.stdout, s.blame)) }()
	session, err := client.Connect(ctx, &sdk.IOTransport{Reader: messages, Writer: p, MaxLineLength: -1}, nil)
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("%w (%s ended with exit code %d)", err, s.config.Command, p.result.ExitCode)
	}
	return session, nil
}

// program is a stdio server. Writes go to its input, and Close ends it.
type program struct {
	stdin, stdout *os.File
	kill          context.CancelFunc
	exited        chan struct{}
	result        sandbox.Result
}

func (s *server) startProgram() (*program, error) {
	env, err := expand("env", s.config.Env)
	if err != nil {
		return nil, err
	}
	// It starts in the home folder: in a workspace, an agent could choose what "npx" runs.
	home, _ := os.UserHomeDir()
	command := sandbox.Command{Argv: append([]string{s.config.Command}, s.config.Args...), Dir: home}
	for name, value := range env {
		command.Env = append(command.Env, name+"="+value)
	}
	ctx, kill := context.WithCancel(context.Background())
	p := &program{kill: kill, exited: make(chan struct{})}
	input, stdin, inputErr := os.Pipe()
	stdout, output, outputErr := os.Pipe()
	defer input.Close()
	defer output.Close()
	p.stdin, p.stdout, command.Stdin, command.Stdout = stdin, stdout, input, output

	var process *sandbox.Process
	if err = errors.Join(inputErr, outputErr); err == nil {
		process, err = s.sandbox.StartTrusted(ctx, command)
	}
	if err != nil {
		close(p.exited)
		p.Close()
		return nil, err
	}
	go func() {
		p.result, _ = process.Wait() // fails only if it was killed
		close(p.exited)
	}()
	return p, nil
}

// Write gives up on a program that has stopped reading, which no context can interrupt.
func (p *program) Write(data []byte) (int, error) {
	_ = p.stdin.SetWriteDeadline(time.Now().Add(connectTimeout)) // if it is closed, Write says so
	return p.stdin.Write(data)
}

func (p *program) Close() error {
	p.stdin.Close()
	select {
	case <-p.exited:
	case <-time.After(exitGrace):
	}
	p.kill()
	<-p.exited
	p.stdout.Close()
	return nil
}

// copyMessages passes on the lines that are JSON-RPC messages, and reports the others.
// The SDK would end the connection, and with it every session's calls, at the first bad one.
func copyMessages(to io.Writer, from io.Reader, report func(error)) error {
	in := bufio.NewReaderSize(from, 64<<10)
	for {
		line, err := readLine(in)
		switch {
		case errors.Is(err, errTooLarge):
			report(err)
		case err != nil:
			return err
		case len(line) == 0:
		case !isMessage(line):
			report(errGarbage)
		default:
			if _, err := to.Write(append(line, '\n')); err != nil {
				return err
			}
		}
	}
}

func isMessage(line []byte) bool {
	_, err := jsonrpc.DecodeMessage(line)
	return err == nil
}

// readLine reads to the end of a line, but holds no more than the limit.
func readLine(in *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		piece, more, err := in.ReadLine()
		if len(line) <= maxMessageBytes {
			line = append(line, piece...)
		}
		if err == nil && !more && len(line) > maxMessageBytes {
			return nil, errTooLarge
		} else if err != nil || !more {
			return bytes.TrimSpace(line), err
		}
	}
}

func (s *server) overHTTP() (sdk.Transport, error) {
	headers, err := expand("headers", s.config.Headers)
	if err != nil {
		return nil, err
	}
	address, err := url.Parse(s.config.URL)
	if err != nil {
		return nil, err
	}
	return &sdk.StreamableClientTransport{
		Endpoint:             s.config.URL,
		HTTPClient:           &http.Client{Transport: origin{address, headers}},
		DisableStandaloneSSE: true,
		MaxEventSize:         maxMessageBytes,
	}, nil
}

// origin adds the operator's headers, follows no redirect elsewhere, and bounds replies.
type origin struct {
	address *url.URL
	headers map[string]string
}

func (o origin) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != o.address.Scheme || req.URL.Host != o.address.Host {
		return nil, errors.New("the server redirected to another host")
	}
	req = req.Clone(req.Context())
	for name, value := range o.headers {
		req.Header.Set(name, value)
	}
	res, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		res.Body = http.MaxBytesReader(nil, res.Body, maxMessageBytes)
	}
	return res, err
}

// withoutURL keeps a token in the server's URL from models and logs.
func (s *server) withoutURL(err error) error {
	address, parseErr := url.Parse(s.config.URL)
	if parseErr != nil || address.RequestURI() == "/" {
		return err
	}
	return errors.New(strings.ReplaceAll(err.Error(), address.Host+address.RequestURI(), address.Host))
}
