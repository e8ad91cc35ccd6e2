package webhooks

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/util/textfile"
)

const (
	maxWebhooks = 64
	// minSecretBytes is the base64 of the 24 bytes that Standard Webhooks asks for.
	minSecretBytes = 32
)

// Config is one entry of "webhooks". It has either SecretEnv or SecretFile.
type Config struct {
	URL        string   `json:"url"`
	SecretEnv  string   `json:"secret_env,omitzero"`
	SecretFile string   `json:"secret_file,omitzero"`
	Events     []string `json:"events"`
}

// Validate names the first bad key. It reads no secret, since only a node that serves needs them.
func Validate(all []Config) error {
	if len(all) > maxWebhooks {
		return fmt.Errorf("webhooks: must be at most %d", maxWebhooks)
	}
	for i, c := range all {
		// No error quotes the URL, which may itself be a secret.
		u, err := url.Parse(c.URL)
		switch {
		case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
			return fmt.Errorf("webhooks[%d].url: must be an http or https URL", i)
		case slices.ContainsFunc(all[:i], func(earlier Config) bool { return earlier.URL == c.URL }):
			return fmt.Errorf("webhooks[%d].url: an earlier webhook has the same; list all its events there", i)
		case (c.SecretEnv == "") == (c.SecretFile == ""):
			return fmt.Errorf("webhooks[%d]: needs either secret_env or secret_file", i)
		case len(c.Events) == 0:
			return fmt.Errorf(`webhooks[%d].events: must name at least one type, such as "goal.achieved"`, i)
		}
		if _, err := c.types(); err != nil {
			return fmt.Errorf("webhooks[%d].events: %w", i, err)
		}
	}
	return nil
}

// types leaves out session.forked, which is stored as a part of the history that a fork copies.
func (c Config) types() ([]events.Type, error) {
	if slices.Contains(c.Events, string(events.TypeSessionForked)) {
		return nil, errors.New("session.forked ends the history that a fork copies, which sends no notices")
	}
	return events.SelectTypes(append(events.Types(), client.NoticeBatchDone, client.NoticeBatchPaused), c.Events)
}

// SecretFiles lists the files that commands must not see.
func SecretFiles(all []Config) (files []string) {
	for _, c := range all {
		if c.SecretFile != "" {
			files = append(files, c.SecretFile)
		}
	}
	return files
}

// Open reads the secrets of valid webhooks, and tells onSecret each.
func Open(all []Config, onSecret func(name, value string)) (receivers []Receiver, err error) {
	for i, c := range all {
		key, secret := "secret_env: "+c.SecretEnv, os.Getenv(c.SecretEnv)
		if c.SecretFile != "" {
			data, err := os.ReadFile(c.SecretFile)
			if err != nil {
				return nil, fmt.Errorf("webhooks[%d].secret_file: %w", i, err)
			}
			key, secret = "secret_file: "+c.SecretFile, textfile.Decode(data)
		}
		secret = strings.TrimPrefix(strings.TrimSpace(secret), "whsec_")
		r := Receiver{url: c.URL}
		if r.signer, err = standardwebhooks.NewWebhook(secret); err != nil || len(secret) < minSecretBytes {
			return nil, fmt.Errorf(`webhooks[%d].%s must hold at least 24 bytes in base64, as "openssl rand -base64 32" prints them`, i, key)
		}
		onSecret("WEBHOOK_SECRET", secret)
		if r.types, err = c.types(); err != nil {
			return nil, err
		}
		receivers = append(receivers, r)
	}
	return receivers, nil
}
