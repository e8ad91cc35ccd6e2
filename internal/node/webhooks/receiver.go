package webhooks

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/node/request"
)

const (
	postTimeout   = 15 * time.Second
	maxReplyBytes = 64 << 10
)

// errRefused means that the receiver is up, and may object to this one notice only.
var errRefused = errors.New("the receiver refused a notice")

// busy are the statuses that say nothing about the notice.
var busy = []int{http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// poster follows no redirect, which would turn the POST into a GET and pass for a delivery.
var poster = &http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Receiver is a webhook that is ready for use.
type Receiver struct {
	url    string
	signer *standardwebhooks.Webhook
	types  []events.Type
}

// key names the receiver's row, and host the receiver in the log. Neither gives away a secret in its URL.
func (r Receiver) key() string { return request.Digest(r.url) }

func (r Receiver) host() string {
	u, _ := url.Parse(r.url) // Validate has parsed it
	return u.Host
}

func (r Receiver) wants(t events.Type) bool { return slices.Contains(r.types, t) }

// post makes one attempt. id must be the same for every attempt at a notice.
func (r Receiver) post(ctx context.Context, id string, notice client.Notice) error {
	body, err := json.Marshal(notice, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := r.signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(standardwebhooks.HeaderWebhookID, id)
	req.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	res, err := poster.Do(req)
	if err != nil {
		return errors.Unwrap(err) // without the URL
	}
	defer res.Body.Close()
	_, _ = io.CopyN(io.Discard, res.Body, maxReplyBytes) // only so that the connection can be used again
	switch {
	case res.StatusCode/100 == 2:
		return nil
	case slices.Contains(busy, res.StatusCode):
		return fmt.Errorf("the receiver answered %d", res.StatusCode)
	}
	return fmt.Errorf("%w with status %d", errRefused, res.StatusCode)
}
