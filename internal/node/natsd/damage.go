package natsd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"harness-node/internal/node/natsd/scrub"
	"harness-node/internal/util/clock"
)

const (
	// damagedFolder has a folder for each time that damage was found.
	damagedFolder = "damaged"
	// asideFolder, in one of those, is a damaged replica whose replacement is not yet complete.
	asideFolder = "replica"
)

// errNeedsRepair means that a running node has found records to be lost. Only its start can
// repair the sessions, since none may run meanwhile.
var errNeedsRepair = errors.New("the store is damaged; restart the node, which repairs it")

// Damage returns a report for each time that this node has found damage, and whose folder the operator has not removed.
func (l *Link) Damage() ([]scrub.Report, error) {
	if l.embedded == nil {
		return nil, nil
	}
	return l.embedded.reports()
}

func (e *embedded) reports() ([]scrub.Report, error) {
	return scrub.Reports(filepath.Join(e.Dir, damagedFolder))
}

// checkFiles comes before each run of the server. On a lone node it leaves the reports
// of losses pending, for the node to repair the sessions. A replica that is not whole is
// set aside, and the server starts empty, so that it cannot lead until its peers have refilled it.
// One that is unsure whether it is whole starts as it is: see compareWithLeaders.
func (e *embedded) checkFiles() error {
	store, known := e.store, scrub.Known{Layout: e.witness.readLayout()}
	if e.Config.Alone() || e.witness.trusted() {
		known.Positions = e.witness.read()
	}
	result, err := scrub.Run(store, filepath.Join(e.Dir, damagedFolder), known)
	if err != nil {
		return fmt.Errorf("session_dir: checking the store: %w", err)
	}
	defer e.witness.noteLayout(store, false)
	if len(result.Report.Findings) > 0 {
		e.Logger.Error("the store was damaged", "found", result.Report.String())
	}
	reports, err := e.reports()
	if err != nil {
		return err
	}
	for _, report := range reports {
		switch {
		case !report.Pending, e.Config.Clustered() && report.Unsure:
			continue
		case e.Config.Clustered() && !report.Whole():
			e.Logger.Warn("this node's replica is set aside, and is rebuilt from its peers")
			e.witness.reset(nil)
			if err := moveAside(store, report); err != nil {
				return err
			}
			result.Last = nil
		case len(report.Losses()) > 0:
			if e.current.Load() != nil {
				return errNeedsRepair
			}
			continue
		}
		if err := report.Settle(); err != nil {
			return err
		}
	}
	if e.Config.Alone() {
		// What a consumer has delivered is stored with no checksum. The queue holds only the
		// goals that have yet to be taken, so a new consumer has the same work, whatever that said.
		if err := os.RemoveAll(filepath.Join(store, nodeAccount, "streams", QueueStream(e.Config.prefix()), scrub.ConsumersFolder)); err != nil {
			return err
		}
	}
	e.witness.reset(result.Last)
	if e.witness.trust(""); e.SyncAlways { // else a replica holds its last writes in memory
		e.witness.trust(thisBoot())
	}
	return nil
}

// moveAside moves a replica into the report's folder. After a crash it can be run again.
//
// What Raft needs to hold safe elections stays: each group's term and vote, and the list of
// the streams, unless that is damaged. A server that hears of a stream from its peers can take it
// for a new one. Two of those would elect an empty leader, which empties the third replica too.
func moveAside(store string, report scrub.Report) error {
	const groups, listOfStreams = "*/_js_/", "_meta_"
	aside := filepath.Join(report.Dir, asideFolder)
	if _, err := os.Stat(aside); err != nil {
		if err := os.Rename(store, aside); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	patterns := []string{groups + listOfStreams, groups + "*/tav.idx"}
	if slices.ContainsFunc(report.Findings, func(f scrub.Finding) bool { return f.Stream == listOfStreams }) {
		patterns = patterns[1:]
	}
	for _, pattern := range patterns {
		kept, _ := fs.Glob(os.DirFS(aside), pattern) // it fails only for a bad pattern
		for _, name := range kept {
			to := filepath.Join(store, name)
			if err := cmp.Or(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(filepath.Join(aside, name), to)); err != nil {
				return err
			}
		}
	}
	return nil
}

// setAside returns the reports that still have a replica beside them.
func (e *embedded) setAside() (found []scrub.Report) {
	reports, _ := e.reports() // checkFiles has read them
	for _, report := range reports {
		if _, err := os.Stat(filepath.Join(report.Dir, asideFolder)); err == nil {
			found = append(found, report)
		}
	}
	return found
}

// awaitPeers holds back a node that has set its replica aside until its peers have given it
// something. If every node were damaged, it would otherwise go on to make a new, empty store.
func (e *embedded) awaitPeers(ctx context.Context) error {
	const logEvery = 10 * time.Second
	aside := e.setAside()
	someMessage := func(positions map[string]uint64) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(positions)), func(p uint64) bool { return p > 0 })
	}
	hadSome := slices.ContainsFunc(aside, func(r scrub.Report) bool { return someMessage(r.Last) })
	for logged := time.Now(); hadSome && !someMessage(e.current.Load().positions()); {
		if time.Since(logged) > logEvery {
			logged = time.Now()
			e.Logger.Warn("waiting for a peer that has the store", "damaged_replica", filepath.Join(aside[0].Dir, asideFolder))
		}
		if err := clock.Sleep(ctx, 20*readyPoll); err != nil {
			return err
		}
	}
	return nil
}

// dropReplaced deletes each replica that was set aside, once the new one has come as far in every stream.
func (e *embedded) dropReplaced(positions map[string]uint64) {
	for _, report := range e.setAside() {
		if reached(positions, report.Last) && os.RemoveAll(filepath.Join(report.Dir, asideFolder)) == nil {
			e.Logger.Info("this node's replica has been rebuilt from its peers")
		}
	}
}

// reached reports whether every stream in wanted is there, and at least as far.
func reached(positions, wanted map[string]uint64) bool {
	for stream, target := range wanted {
		if position, exists := positions[stream]; !exists || position < target {
			return false
		}
	}
	return true
}
