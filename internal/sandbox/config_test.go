package sandbox

import (
	"strings"
	"testing"
)

func TestABadKeyIsNamed(t *testing.T) {
	for key, config := range map[string]Config{
		"sandbox.mode":      {Mode: "of"},
		"sandbox.read[1]":   {Read: []string{"~/data", "data"}},
		"sandbox.write[0]":  {Write: []string{""}},
		"sandbox.env[2]":    {Env: []string{"A", "B=c d", "C D"}},
		"sandbox.hosts":     {Mode: ModePartial, Hosts: []string{"example.com"}},
		"sandbox.hosts[0]":  {Hosts: []string{"https://example.com"}},
		"sandbox.memory_mb": {MemoryMB: -1},
		"sandbox.processes": {Processes: 1},
		"sandbox.network":   {Mode: ModeOff, Network: new(false)},
	} {
		if _, err := New(config); err == nil || !strings.HasPrefix(err.Error(), key+":") {
			t.Errorf("got %v, want an error about %s", err, key)
		}
	}
}

func TestURLsLoseTheirPasswords(t *testing.T) {
	for value, want := range map[string]string{
		"http://me:p@ss/w@proxy.example.com:3128":                "http://proxy.example.com:3128",
		"me:secret@proxy.example.com:3128":                       "proxy.example.com:3128",
		"http://me:se,cr|et@proxy.example.com":                   "http://proxy.example.com",
		"https://a.example.com,https://t@b.example.com/x|direct": "https://a.example.com,https://b.example.com/x|direct",
		"localhost,.example.com":                                 "localhost,.example.com",
	} {
		if got := withoutPasswords(value); got != want {
			t.Errorf("%s became %s", value, got)
		}
	}
}
