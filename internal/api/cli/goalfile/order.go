package goalfile

import (
	"fmt"

	"harness-node/internal/node/request"
)

// ordered moves each goal behind those that it comes after, so that a file can be sent in pieces.
// A name that the file lacks is left to the node, since the batch may have that goal already.
func ordered(entries []Entry) ([]Entry, error) {
	byID := make(map[string]Entry, len(entries))
	for _, e := range entries {
		byID[e.ID] = e
	}
	sorted, placed := make([]Entry, 0, len(entries)), make(map[string]bool, len(entries))
	var place func(e Entry) error
	place = func(e Entry) error {
		if done, begun := placed[e.ID]; done {
			return nil
		} else if begun {
			return fmt.Errorf("line %d: after: the goal %.100q would have to wait for itself", e.Line, e.ID)
		}
		placed[e.ID] = false
		for _, id := range e.After {
			if before, inFile := byID[id]; inFile {
				if err := place(before); err != nil {
					return err
				}
			}
		}
		sorted, placed[e.ID] = append(sorted, e), true
		return nil
	}
	for _, e := range entries {
		if err := place(e); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

// branches has the line that pushes to each branch of each repository.
type branches map[[2]string]int

// take refuses a second goal for a branch, whose push would fail only once its work had been paid for.
func (b branches) take(e Entry) error {
	key := [2]string{request.RepoKey(e.Repo), e.Push}
	if first, taken := b[key]; taken && e.Push != "" {
		return fmt.Errorf("push: line %d pushes to %.100q in the same repository; give each goal its own branch, or only the last of a chain", first, e.Push)
	}
	b[key] = e.Line
	return nil
}
