package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"harness-node/client"
	"harness-node/events"
	"harness-node/internal/api/cli/goalfile"
	"harness-node/internal/api/cli/term"
	"harness-node/internal/util/textfile"
	"harness-node/internal/util/words"
)

// One request holds at most this many goals, and more than one only up to this many bytes.
const (
	pieceGoals = 2000
	pieceBytes = 8 << 20
)

// receipt is what became of one goal of a file.
type receipt struct {
	Line  int    `json:"line"`
	ID    string `json:"id"`
	Batch string `json:"batch,omitzero"`
	client.Submitted
	Error string `json:"error,omitzero"`
	// Session is there after --wait.
	Session *events.Session `json:"session,omitzero"`

	goal     client.Submission
	conflict bool
}

// readGoals reads a goals file, and refuses it whole if any of its goals is wrong.
func readGoals(ctx context.Context, path string, defaults client.Submission) ([]goalfile.Entry, error) {
	data, err := readInput(ctx, path)
	if err != nil {
		return nil, err
	}
	if line := textfile.BadLine(data); line > 0 { // a name in a condition or a check would lose its accents
		return nil, usagef("nothing was submitted from %s:\nline %d: the text is not UTF-8; save the file in that encoding", inputName(path), line)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	entries, err := goalfile.File{Name: path, Text: textfile.Decode(data), Dir: dir, Defaults: defaults}.Parse(time.Now())
	if err != nil {
		return nil, usagef("nothing was submitted from %s:\n%w", inputName(path), err)
	}
	return entries, nil
}

func (a *app) submitFile(ctx context.Context, c *client.Client, path string, defaults client.Submission, batch client.NewBatch, wait bool) error {
	entries, err := readGoals(ctx, path, defaults)
	if err != nil {
		return err
	}
	receipts := make([]*receipt, len(entries))
	for i, entry := range entries {
		receipts[i] = &receipt{Line: entry.Line, ID: entry.ID, goal: entry.Submission}
	}
	left := receipts
	if batch.ID == "" {
		if batch.ID, err = batchOfFile(ctx, c, path, entries); err != nil {
			return err
		}
		if left, err = withoutUnbatched(ctx, c, receipts); err != nil {
			return err
		}
	}
	if sent, err := a.sendInPieces(ctx, c, batch, left); err != nil {
		if sent > 0 || client.StatusOf(err) == 0 {
			a.errs.Printf("Stopped partway. Submit the file again to send the rest; no goal starts twice.\n")
		}
		return err
	}
	slices.SortStableFunc(receipts, func(a, b *receipt) int { return cmp.Compare(a.Line, b.Line) })
	if !slices.ContainsFunc(receipts, func(r *receipt) bool { return r.Batch != "" }) {
		batch.ID = ""
	}
	return a.concludeFile(ctx, c, batch.ID, receipts, wait)
}

// concludeFile shows the receipts or, after a wait, the report. batch is empty if no goal is in one.
func (a *app) concludeFile(ctx context.Context, c *client.Client, batch string, receipts []*receipt, wait bool) (err error) {
	summary := countReceipts(receipts)
	if batch != "" {
		summary += ", in batch " + batch
	}
	if slices.ContainsFunc(receipts, func(r *receipt) bool { return r.conflict }) {
		defer a.errs.Printf("To run the file afresh with its new terms, name a new batch with --batch NAME.\n")
	}
	var done report
	wait = wait && slices.ContainsFunc(receipts, func(r *receipt) bool { return r.Error == "" })
	if wait {
		a.errs.Printf("%s. Ctrl-C leaves them running.\n", summary)
		for _, r := range receipts {
			if r.Error != "" {
				a.errs.Printf("Line %d was refused: %s\n", r.Line, term.Line(r.Error))
			}
		}
		if done, err = a.awaitAll(ctx, c, batch, receipts); err != nil {
			return err
		}
	}
	if wait && !a.json {
		err = a.printReport(done)
	} else {
		err = table(a, receipts, "", []string{"LINE", "SESSION", "STATUS", "GOAL", "WHY"}, a.receiptRow)
	}
	if !wait {
		if a.errs.Printf("\n%s.\n", summary); batch != "" {
			a.hint("See how it stands with", a.commandLine("report", batch))
		}
	}
	return cmp.Or(err, fileOutcome(receipts))
}

func (a *app) sendInPieces(ctx context.Context, c *client.Client, batch client.NewBatch, receipts []*receipt) (sent int, err error) {
	defer a.errs.Overwrite("")
	for sent < len(receipts) {
		end := sent
		for size := 0; end < min(len(receipts), sent+pieceGoals); end++ {
			encoded, _ := json.Marshal(receipts[end].goal) // the request fails if this does
			if size += len(encoded); size > pieceBytes && end > sent {
				break
			}
		}
		if err := sendPiece(ctx, c, batch, receipts[sent:end]); err != nil {
			return sent, err
		}
		sent = end
		a.progress("Submitting", sent, len(receipts), "")
	}
	return sent, nil
}

// aboutOneGoal matches the start of a refusal that a request's only goal is to blame for.
var aboutOneGoal = regexp.MustCompile(`^goals\[0\][:.] ?`)

// sendPiece halves a piece that the node refuses, until the goals at fault stand alone. The others still start.
func sendPiece(ctx context.Context, c *client.Client, batch client.NewBatch, piece []*receipt) error {
	batch.Goals = nil
	for _, r := range piece {
		batch.Goals = append(batch.Goals, r.goal)
	}
	stored, err := c.SubmitBatch(ctx, batch)
	switch status := client.StatusOf(err); {
	case err == nil:
		for i, submitted := range stored.Goals {
			piece[i].Submitted, piece[i].Batch = submitted, stored.ID
		}
		return nil
	case status == 0 || status >= http.StatusInternalServerError || exitCodeOf(err) == exitUnreachable:
		return err
	case len(piece) > 1:
		if err := sendPiece(ctx, c, batch, piece[:len(piece)/2]); err != nil {
			return err
		}
		return sendPiece(ctx, c, batch, piece[len(piece)/2:])
	case aboutOneGoal.MatchString(err.Error()) || status == http.StatusRequestEntityTooLarge:
		piece[0].refuse(err)
		return nil
	}
	return err
}

func (r *receipt) refuse(err error) {
	r.Error, r.conflict = aboutOneGoal.ReplaceAllString(err.Error(), ""), client.StatusOf(err) == http.StatusConflict
}

func countReceipts(receipts []*receipt) string {
	var created, refused int
	for _, r := range receipts {
		if r.Error != "" {
			refused++
		} else if r.Created {
			created++
		}
	}
	return fmt.Sprintf("%s: %s new, %s submitted before, %s refused", words.Count(len(receipts), "goal"),
		words.Number(created), words.Number(len(receipts)-created-refused), words.Number(refused))
}

func (a *app) receiptRow(r *receipt) []term.Cell {
	status, reason := term.Cell{Text: "existed", Style: term.Dim}, "submitted before, so this line changed nothing"
	switch {
	case r.Error != "":
		status, reason = term.Cell{Text: "refused", Style: term.Red.Strong()}, r.Error
	case r.Created:
		status, reason = term.Cell{Text: "new"}, ""
	}
	return []term.Cell{{Text: fmt.Sprint(r.Line)}, {Text: shortID(r.SessionID)}, status, a.topicCell(r.goal.Condition), {Text: reason}}
}

func fileOutcome(receipts []*receipt) (outcome error) {
	for _, r := range receipts {
		if r.Error != "" {
			return usagef("line %d: %s", r.Line, r.Error)
		}
		if r.Session != nil && outcome == nil {
			outcome = goalOutcome(r.Session.Goal)
		}
	}
	return outcome
}
