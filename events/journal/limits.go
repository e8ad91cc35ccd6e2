package journal

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Where an account requires max_bytes, the store's room is divided in these percentages.
// That leaves a fifth, which is enough for ten other streams.
const (
	objectsShare = 50
	eventsShare  = 25
	indexShare   = 5
	otherShare   = 2

	// defaultMaxBytes is the store's room in an account that has no limit of its own.
	defaultMaxBytes = 10 << 30
)

// dividedRoom is the store's room, or zero if its streams have no limits. The object
// stream is made first, and from then on its size says what that room is, so that all nodes agree.
func (j *Journal) dividedRoom() int64 {
	return max(0, j.objects.handle.CachedInfo().Config.MaxBytes) / objectsShare * 100
}

// maxBytesFor gives a stream its share of the store's room.
func (j *Journal) maxBytesFor(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (int64, error) {
	account, err := js.AccountInfo(ctx)
	if err != nil {
		return 0, err
	}
	// An account without tiers counts each replica against its limit.
	tier, copies := account.Tier, int64(config.Replicas)
	if own, tiered := account.Tiers["R"+strconv.Itoa(config.Replicas)]; tiered {
		tier, copies = own, 1
	}
	room := cmp.Or(j.options.MaxBytes, max(0, tier.Limits.MaxStore-int64(tier.ReservedStore))/copies, defaultMaxBytes)
	if j.objects != nil {
		room = cmp.Or(j.dividedRoom(), room)
	}
	size := room / 100 * otherShare
	switch kind := strings.TrimPrefix(config.Name, strings.ToUpper(j.prefix)); {
	case j.objects == nil:
		size = room / 100 * objectsShare
	case strings.HasPrefix(kind, "_JOURNAL_"):
		size = room / 100 * eventsShare / int64(len(j.partitions))
	case strings.HasPrefix(kind, "_INDEX_"):
		size = room / 100 * indexShare / int64(len(j.partitions))
	}
	if limit := tier.Limits.StoreMaxStreamBytes; limit > 0 {
		size = min(size, limit)
	}
	return max(size, 1), nil
}
