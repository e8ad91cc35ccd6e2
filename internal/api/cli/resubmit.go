package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/goalfile"
	"harness-node/internal/node/request"
)

const (
	submitConcurrency = 16
	// maxNamesakes bounds the batches that are searched for a file which has moved.
	maxNamesakes = 20
	maxStemRunes = 30
)

var notInAName = regexp.MustCompile(`[^\pL\pN_]+`)

// batchOfFile names the batch of a file that was given no --batch. The name comes from the file's
// path, so that edits keep it, and from the token, since a batch has one owner. A file
// that has moved, as to another checkout, is known by its name and by one of its goals.
func batchOfFile(ctx context.Context, c *client.Client, path string, entries []goalfile.Entry) (string, error) {
	me, err := c.WhoAmI(ctx)
	if err != nil {
		return "", err
	}
	whole, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	stem := strings.Trim(notInAName.ReplaceAllString(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "-"), "-")
	if stem == "" {
		stem = "goals"
	}
	owner, place := sha256.Sum256([]byte(me.Name)), sha256.Sum256([]byte(whole))
	prefix := fmt.Sprintf("%.*s-%x", maxStemRunes, stem, owner[:2])
	own := fmt.Sprintf("%s%x", prefix, place[:3])

	var namesakes []string
	for batch, err := range c.Batches(ctx) {
		if err != nil || batch.ID == own {
			return own, err
		}
		if strings.HasPrefix(batch.ID, prefix) && len(namesakes) < maxNamesakes {
			namesakes = append(namesakes, batch.ID)
		}
	}
	byID := map[string]goalfile.Entry{}
	for _, entry := range entries {
		byID[entry.ID] = entry
	}
	for _, id := range namesakes {
		sessions, err := take(c.Sessions(ctx, client.Filter{Batch: id, Limit: listPageSize}), listPageSize)
		if err != nil || slices.ContainsFunc(sessions, func(s events.Session) bool { return sameWork(s, byID[s.GoalID]) }) {
			return id, err
		}
	}
	return own, nil
}

func sameWork(s events.Session, entry goalfile.Entry) bool {
	repo := strings.Replace(request.HideLogins(entry.Repo), "***@", "", 1)
	return s.Goal != nil && s.Goal.Condition == entry.Condition && s.Workdir == entry.Workdir && s.Repo == repo
}

// withoutUnbatched fills in the receipts of goals that the node has outside any batch, as an earlier
// version submitted every file, and returns the others. It stops looking after a run of goals with none.
func withoutUnbatched(ctx context.Context, c *client.Client, receipts []*receipt) ([]*receipt, error) {
	const run = 200
	found := func(r *receipt) bool { return r.SessionID != "" || r.Error != "" }
	for some := range slices.Chunk(receipts, run) {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(submitConcurrency)
		for _, r := range some {
			group.Go(func() error { return r.repeatUnbatched(ctx, c) })
		}
		if err := group.Wait(); err != nil {
			return nil, err
		} else if !slices.ContainsFunc(some, found) {
			break
		}
	}
	return slices.DeleteFunc(slices.Clone(receipts), found), nil
}

func (r *receipt) repeatUnbatched(ctx context.Context, c *client.Client) error {
	s, err := c.Session(ctx, events.SessionIDFor(r.ID))
	if status := client.StatusOf(err); status == http.StatusNotFound || status == http.StatusForbidden || err == nil && s.GoalID != "" {
		return nil // that version stored no goal_id
	} else if err != nil {
		return err
	}
	if r.Submitted, err = c.Submit(ctx, r.goal); client.StatusOf(err) == http.StatusConflict {
		r.refuse(err)
		return nil
	}
	return err
}
