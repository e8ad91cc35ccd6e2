package journal

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
)

// MaxObjectName is the longest name of an object, in bytes.
const MaxObjectName = 512

// PutObject stores data under name, in place of whatever was there. Until all of it is
// stored, readers see the old value.
func (j *Journal) PutObject(ctx context.Context, sessionID, name string, data []byte) error {
	o, err := j.named(sessionID, name)
	if err != nil {
		return err
	}
	return j.write(ctx, o, bytes.NewReader(data))
}

// GetObject returns an object, or ErrNotFound.
func (j *Journal) GetObject(ctx context.Context, sessionID, name string) ([]byte, error) {
	o, err := j.named(sessionID, name)
	if err != nil {
		return nil, err
	}
	return j.load(ctx, o)
}

// DeleteObject removes an object, if it is there.
func (j *Journal) DeleteObject(ctx context.Context, sessionID, name string) error {
	o, err := j.named(sessionID, name)
	if err != nil {
		return err
	}
	return j.remove(ctx, o)
}

// ListObjects returns the names of the session's objects, sorted.
func (j *Journal) ListObjects(ctx context.Context, sessionID string) ([]string, error) {
	if _, err := j.locate(sessionID); err != nil {
		return nil, err
	}
	root := j.subject(object{sessionID, kindNamed, ""})
	state, err := j.objects.state(ctx, root+"*")
	if err != nil {
		return nil, err
	}
	var names []string
	for subject := range state.Subjects {
		name, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(subject, root))
		if err != nil {
			return nil, fmt.Errorf("object %s: %w", subject, err)
		}
		names = append(names, string(name))
	}
	slices.Sort(names)
	return names, nil
}

func (j *Journal) named(sessionID, name string) (object, error) {
	if name == "" || len(name) > MaxObjectName {
		return object{}, fmt.Errorf("an object's name must have 1 to %d bytes, not %d", MaxObjectName, len(name))
	}
	_, err := j.locate(sessionID)
	return object{sessionID, kindNamed, base64.RawURLEncoding.EncodeToString([]byte(name))}, err
}

// SaveSnapshot replaces the session's snapshot.
func (j *Journal) SaveSnapshot(ctx context.Context, sessionID string, snapshot Snapshot) error {
	if _, err := j.locate(sessionID); err != nil {
		return err
	}
	position := binary.AppendUvarint(nil, uint64(snapshot.Position))
	return j.write(ctx, object{sessionID, kindLatest, "snapshot"}, io.MultiReader(bytes.NewReader(position), bytes.NewReader(snapshot.State)))
}

// LoadSnapshot returns the session's snapshot, or ErrNotFound.
func (j *Journal) LoadSnapshot(ctx context.Context, sessionID string) (Snapshot, error) {
	if _, err := j.locateVisible(ctx, sessionID); err != nil {
		return Snapshot{}, err
	}
	data, err := j.load(ctx, object{sessionID, kindLatest, "snapshot"})
	if err != nil {
		return Snapshot{}, err
	}
	position, size := binary.Uvarint(data)
	if size <= 0 {
		return Snapshot{}, fmt.Errorf("the snapshot of session %s is damaged", sessionID)
	}
	return Snapshot{Position(position), data[size:]}, nil
}
