package api_test

import (
	"net/http"
	"testing"

	"harness-node/internal/config"
	"harness-node/internal/node/nodetest"
)

const token = nodetest.Token

// lab checks every JSON reply that its client receives against the OpenAPI document.
// Its provider "locked" has no key.
type lab struct{ *nodetest.Lab }

func newLab(t *testing.T, adjust ...func(*config.Config)) *lab {
	t.Parallel()
	l := &lab{nodetest.New(t, nodetest.Obey)}
	locked := l.Config.Providers["test"]
	locked.APIKeyEnv = "KEY_THAT_IS_NOT_SET"
	l.Config.Providers["locked"] = locked
	for _, change := range adjust {
		change(&l.Config)
	}
	l.Start()
	l.HTTP = &http.Client{Transport: newContract(l)}
	return l
}
