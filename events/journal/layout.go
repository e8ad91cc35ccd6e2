package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"harness-node/events"
	"harness-node/internal/util/clock"
)

// The object stream is made first, and its metadata describes the whole store.
// Of nodes that open a new store at once, the one that makes that stream decides.
const (
	formatKey     = "harness.format"
	partitionsKey = "harness.partitions"
)

// StreamName names the stream that holds the events of one partition.
func StreamName(prefix string, partition int) string {
	return strings.ToUpper(prefix) + "_JOURNAL_" + strconv.Itoa(partition)
}

func (j *Journal) openStreams(ctx context.Context, nc *nats.Conn, opts Options) error {
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	j.replicas = cmp.Or(opts.Replicas, 1)
	if opts.Replicas == 0 && nc.ConnectedClusterName() != "" {
		j.replicas = 3
	}
	if j.objects, err = j.ensure(ctx, js, j.objectsConfig(cmp.Or(opts.Partitions, DefaultPartitions))); err != nil {
		return err
	}
	made := j.objects.handle.CachedInfo().Config
	count, err := partitionCount(made.Metadata)
	if err != nil {
		return fmt.Errorf("stream %s: %w", made.Name, err)
	}
	j.replicas, j.partitions = made.Replicas, make([]*partition, count)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { j.bundles.stream, err = j.ensure(ctx, js, j.bundlesConfig()); return err })
	for n := range count {
		p := &partition{number: n}
		j.partitions[n] = p
		group.Go(func() (err error) { p.events, err = j.ensure(ctx, js, j.eventsConfig(n)); return err })
		group.Go(func() (err error) { p.index, err = j.ensure(ctx, js, j.indexConfig(n)); return err })
	}
	return group.Wait()
}

func partitionCount(metadata map[string]string) (int, error) {
	format, formatErr := strconv.Atoi(metadata[formatKey])
	if format > events.FormatVersion {
		return 0, fmt.Errorf("%w (%d, against %d)", ErrNewerFormat, format, events.FormatVersion)
	}
	count, countErr := strconv.Atoi(metadata[partitionsKey])
	if formatErr != nil || countErr != nil || count < 1 || count > MaxPartitions {
		return 0, errors.New("something else made it; choose another prefix")
	}
	return count, nil
}

func (j *Journal) streamConfig(name, subjects string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        name,
		Subjects:    []string{j.prefix + "." + subjects + ".>"},
		Storage:     jetstream.FileStorage,
		Replicas:    j.replicas,
		AllowDirect: true,
		// Should an operator set a limit, new writes fail and old ones stay.
		Discard: jetstream.DiscardNew,
		// Fences make repeats harmless, so no message has an ID. This is the shortest window
		// that a server takes, and at its start it reads every message within it.
		Duplicates: 100 * time.Millisecond,
	}
}

func (j *Journal) objectsConfig(partitions int) jetstream.StreamConfig {
	config := j.streamConfig(strings.ToUpper(j.prefix)+"_OBJECTS", "objects")
	config.MaxMsgsPerSubject = 1
	config.Metadata = map[string]string{formatKey: strconv.Itoa(events.FormatVersion), partitionsKey: strconv.Itoa(partitions)}
	return config
}

func (j *Journal) eventsConfig(n int) jetstream.StreamConfig {
	config := j.streamConfig(StreamName(j.prefix, n), "journal."+strconv.Itoa(n))
	config.AllowAtomicPublish = true
	// No session reaches this. Any such limit halves the server's blocks, the last of which it keeps in memory.
	config.MaxMsgsPerSubject = 1 << 50
	config.RePublish = &jetstream.RePublish{Source: config.Subjects[0], Destination: j.prefix + ".events.>"}
	return config
}

func (j *Journal) indexConfig(n int) jetstream.StreamConfig {
	config := j.streamConfig(strings.ToUpper(j.prefix)+"_INDEX_"+strconv.Itoa(n), "index."+strconv.Itoa(n))
	config.MaxMsgsPerSubject = 1
	config.AllowMsgTTL = true
	config.RePublish = &jetstream.RePublish{Source: config.Subjects[0], Destination: j.indexFeed(n)}
	return config
}

func (j *Journal) bundlesConfig() jetstream.StreamConfig {
	config := j.streamConfig(strings.ToUpper(j.prefix)+"_BUNDLES", "bundles")
	config.MaxMsgsPerSubject = 1
	config.RePublish = &jetstream.RePublish{Source: config.Subjects[0], Destination: j.bundlesFeed()}
	return config
}

func (j *Journal) bundlesFeed() string { return j.prefix + ".bundled.>" }

// indexFeed announces each write to a partition's index.
func (j *Journal) indexFeed(n int) string { return j.prefix + ".indexed." + strconv.Itoa(n) + ".>" }

// ensure opens a stream, or makes it. One that exists keeps its configuration.
func (j *Journal) ensure(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (*stream, error) {
	const logEvery = 5 * time.Second
	for logged := time.Now(); ; {
		handle, err := openOrCreate(ctx, js, config)
		if err == nil {
			return newStream(js, handle, strings.TrimSuffix(config.Subjects[0], ">"), &j.options), nil
		}
		if hasCode(err, codeNeedsMaxBytes) && config.MaxBytes <= 0 {
			if config.MaxBytes, err = j.maxBytesFor(ctx, js, config); err == nil {
				continue
			}
		}
		if config.MaxBytes > 0 && full(err) {
			return nil, fmt.Errorf("stream %s: NATS has no room to reserve %d bytes for it; set a lower nats.max_bytes (%w)", config.Name, config.MaxBytes, err)
		}
		if errors.Is(err, nats.ErrNoResponders) && js.Conn().ConnectedClusterName() == "" {
			return nil, jetstream.ErrJetStreamNotEnabled
		}
		if !transient(err) && !hasCode(err, codeNoPeers, jetstream.JSErrCodeStreamNameInUse, jetstream.JSErrCodeStreamNotFound) {
			return nil, fmt.Errorf("stream %s: %w", config.Name, translateError(err))
		}
		if time.Since(logged) > logEvery {
			logged = time.Now()
			j.logger.Warn("waiting for the NATS cluster", "stream", config.Name, "replicas", config.Replicas, "error", err)
		}
		if ended := clock.Sleep(ctx, maxPause); ended != nil {
			return nil, fmt.Errorf("stream %s: %w (%w)", config.Name, ended, err)
		}
	}
}

func openOrCreate(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	handle, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return js.CreateStream(ctx, config)
	}
	return handle, err
}
