package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"harness-node/internal/util/excerpt"
	"harness-node/internal/util/textfile"
)

const (
	// A file is cheap to read again. A command's key is kept for well under the hour that cloud tokens last.
	fileKeyLife    = time.Second
	commandKeyLife = 5 * time.Minute
	commandTimeout = 30 * time.Second
	maxKeyBytes    = 64 << 10
)

// keySource gives a provider its present key. One from a file or a command can change
// while the node runs, so it is fetched again when it is old, and when it is refused.
type keySource struct {
	// fetch is nil for a key from the environment, which never changes.
	fetch func() (string, error)
	life  time.Duration
	// variable is the one that the key came from, if any did.
	variable string
	onKey    func(string)

	// fetching lets one caller fetch, while the others wait for its key.
	fetching chan struct{}
	mu       sync.Mutex
	// previous is kept because a call that began with it may still quote it in an error.
	key, previous string
	expires       time.Time
}

// newKeySource's error says why the provider cannot be called.
func newKeySource(config ProviderConfig, variables []string, required bool, getenv func(string) string, onKey func(string)) (*keySource, error) {
	k := &keySource{onKey: onKey, fetching: make(chan struct{}, 1)}
	switch {
	case config.APIKeyFile != "":
		k.fetch, k.life = func() (string, error) { return keyFromFile(config.APIKeyFile) }, fileKeyLife
		return k, nil
	case config.APIKeyCommand != "":
		k.fetch, k.life = func() (string, error) { return keyFromCommand(config.APIKeyCommand) }, commandKeyLife
		return k, nil
	}
	for _, variable := range variables {
		if value := getenv(variable); strings.TrimSpace(value) != "" {
			var err error
			k.variable = variable
			k.key, err = cleanKey("the key in "+variable, value)
			return k, err
		}
	}
	if required {
		return k, fmt.Errorf("no key: set %s", variables[0])
	}
	return k, nil
}

// configured reports whether there is a key, or a way to get one.
func (k *keySource) configured() bool { return k.fetch != nil || k.variable != "" }

func (k *keySource) get(ctx context.Context) (string, error) {
	if key, fresh := k.current(); fresh {
		return key, nil
	}
	select {
	case k.fetching <- struct{}{}:
		defer func() { <-k.fetching }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	if key, fresh := k.current(); fresh {
		return key, nil
	}
	key, err := k.fetch()
	if err != nil {
		return "", err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if key != k.key {
		k.previous, k.key = k.key, key
		k.onKey(key)
	}
	k.expires = time.Now().Add(k.life)
	return key, nil
}

func (k *keySource) current() (key string, fresh bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.key, k.fetch == nil || time.Now().Before(k.expires)
}

// replace is for a key that the server has refused. It reports whether there is another to try.
func (k *keySource) replace(ctx context.Context, refused string) bool {
	k.mu.Lock()
	if k.key == refused {
		k.expires = time.Time{}
	}
	k.mu.Unlock()
	key, err := k.get(ctx)
	return err != nil || key != refused
}

func (k *keySource) secrets() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return []string{k.key, k.previous}
}

func keyFromFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("api_key_file: %w", err)
	}
	return cleanKey("api_key_file: "+path, textfile.Decode(data))
}

// keyFromCommand belongs to no single call, so no caller's context can end it.
func keyFromCommand(command string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.WaitDelay = time.Second // for a helper that it leaves behind with the pipe open
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && ctx.Err() == nil {
		return "", fmt.Errorf("api_key_command: %w: %s", err, excerpt.Tail(string(bytes.TrimSpace(exit.Stderr)), 300))
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return "", fmt.Errorf("api_key_command: %w", errors.Join(ctx.Err(), err))
	}
	return cleanKey("api_key_command: its output", string(output))
}

func cleanKey(source, text string) (string, error) {
	switch key := strings.TrimSpace(text); {
	case key == "":
		return "", fmt.Errorf("%s is empty", source)
	case len(key) > maxKeyBytes:
		return "", fmt.Errorf("%s has more than %d bytes", source, maxKeyBytes)
	case !httpguts.ValidHeaderFieldValue(key):
		return "", fmt.Errorf("%s holds a control character or several lines", source)
	default:
		return key, nil
	}
}
