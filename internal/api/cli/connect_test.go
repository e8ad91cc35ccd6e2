package cli

import (
	"errors"
	"testing"

	"harness-node/internal/config"
)

func TestTheTokenOnDiskGoesOnlyToItsOwnNode(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for _, name := range []string{config.FileVariable, config.TokenVariable, urlVariable} {
		t.Setenv(name, "")
	}
	cfg, loadErr := config.Load()
	token, tokenErr := cfg.Token()
	if err := errors.Join(loadErr, tokenErr, cfg.Announce("http://127.0.0.1:7777")); err != nil {
		t.Fatal(err)
	}
	for server, own := range map[string]bool{
		"": true, "127.0.0.1:7777": true, "http://localhost:7777/": true,
		"127.0.0.1:7778": false, "http://example.com:7777": false, "http://127.0.0.1:7777@example.com": false, "http://localhost.example.com:7777": false,
	} {
		c, err := (&app{server: server}).connect()
		if sent := err == nil && c.Token == token; sent != own {
			t.Errorf("--server %q: token sent is %v (%v)", server, sent, err)
		}
	}
}
