package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"harness-node/events"
	"harness-node/internal/util/strictjson"
	"harness-node/internal/util/textfile"
)

const (
	// ProjectFile is the name of a workspace's own configuration.
	ProjectFile = ".harness.json"

	maxFileBytes        = 1 << 20
	maxInstructionBytes = 16 << 10
	maxFallbackModels   = 16
	// minWindow catches a window that was given in thousands.
	minWindow = 1024
)

// Project reads the settings of the workspace in dir. An agent or a cloned
// repository can write that file, so it holds only what events.Settings does.
func Project(dir string) (events.Settings, error) {
	settings, err := readProject(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return events.Settings{}, fmt.Errorf("%s: %w", ProjectFile, err)
	}
	return settings, nil
}

func readProject(dir string) (settings events.Settings, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return settings, err
	}
	defer root.Close()
	// Without O_NONBLOCK, a named pipe under this name would never open.
	file, err := root.OpenFile(ProjectFile, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return settings, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return settings, errors.New("must be a regular file")
	}
	if err := decode(file, &settings); errors.Is(err, strictjson.ErrUnknownField) {
		return settings, fmt.Errorf("%w: a project may set only model names, context_window_tokens and compaction keys", err)
	} else if err != nil {
		return settings, err
	}
	return settings, validateSettings(settings)
}

func decode(file io.Reader, v any) error {
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxFileBytes {
		return fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)
	}
	return strictjson.Unmarshal([]byte(textfile.Decode(data)), v)
}

var errThreshold = errors.New("compaction_threshold: must be above 0 and at most 1, such as 0.8")

func validateSettings(s events.Settings) error {
	switch {
	case s.CompactionThreshold < 0 || s.CompactionThreshold > 1:
		return fmt.Errorf("%w, not %v", errThreshold, s.CompactionThreshold)
	case s.ContextWindowTokens != 0 && s.ContextWindowTokens < minWindow:
		return fmt.Errorf("context_window_tokens: must be at least %d, not %d", minWindow, s.ContextWindowTokens)
	case s.ContextWindowTokens != 0 && s.CompactionReserve >= s.ContextWindowTokens:
		return errors.New("compaction_reserve_tokens: must be less than context_window_tokens")
	case len(s.CompactionInstructions) > maxInstructionBytes:
		return fmt.Errorf("compaction_instructions: must be at most %d bytes", maxInstructionBytes)
	case len(s.FallbackModels) > maxFallbackModels:
		return fmt.Errorf("fallback_models: must name at most %d models", maxFallbackModels)
	}
	return cmp.Or(
		within("compaction_reserve_tokens", s.CompactionReserve, 0, maxCount),
		within("compaction_keep_recent_tokens", s.CompactionKeepRecent, 0, maxCount),
		within("compaction_keep_turns", s.CompactionKeepTurns, 0, maxCount),
	)
}

// NamedModel is a model, and the key that names it.
type NamedModel struct{ Key, Model string }

// ModelsOf lists the models that settings name.
func ModelsOf(s events.Settings) (models []NamedModel) {
	for _, m := range []NamedModel{
		{"model", s.Model}, {"goal_evaluator_model", s.GoalEvaluatorModel}, {"compaction_model", s.CompactionModel},
	} {
		if m.Model != "" {
			models = append(models, m)
		}
	}
	for _, model := range s.FallbackModels {
		models = append(models, NamedModel{"fallback_models", model})
	}
	return models
}
