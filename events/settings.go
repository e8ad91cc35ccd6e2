package events

import "cmp"

// Settings are the configuration keys that a project may set for its own
// sessions. A zero value leaves the choice to the layer below.
type Settings struct {
	// Model does the work, and is named as "provider/model".
	Model string `json:"model,omitzero"`
	// GoalEvaluatorModel judges goals.
	GoalEvaluatorModel string `json:"goal_evaluator_model,omitzero"`
	// FallbackModels take over, in order, when a model stays unavailable.
	FallbackModels []string `json:"fallback_models,omitempty"`
	// ContextWindowTokens replaces what is known of the model's window.
	ContextWindowTokens int `json:"context_window_tokens,omitzero"`
	// CompactionModel writes summaries.
	CompactionModel string `json:"compaction_model,omitzero"`
	// CompactionThreshold is the share of the window at which history is folded.
	CompactionThreshold float64 `json:"compaction_threshold,omitzero"`
	// CompactionReserve is how many tokens of the window are kept free.
	CompactionReserve int `json:"compaction_reserve_tokens,omitzero"`
	// CompactionKeepRecent is how many of the latest tokens a fold keeps.
	CompactionKeepRecent int `json:"compaction_keep_recent_tokens,omitzero"`
	// CompactionKeepTurns is how many whole turns a fold keeps.
	CompactionKeepTurns int `json:"compaction_keep_turns,omitzero"`
	// CompactionInstructions are added to the request for a summary.
	CompactionInstructions string `json:"compaction_instructions,omitzero"`
}

// Over returns base with the non-zero values of s laid over it.
func (s Settings) Over(base Settings) Settings {
	if len(s.FallbackModels) == 0 {
		s.FallbackModels = base.FallbackModels
	}
	s.Model = cmp.Or(s.Model, base.Model)
	s.GoalEvaluatorModel = cmp.Or(s.GoalEvaluatorModel, base.GoalEvaluatorModel)
	s.ContextWindowTokens = cmp.Or(s.ContextWindowTokens, base.ContextWindowTokens)
	s.CompactionModel = cmp.Or(s.CompactionModel, base.CompactionModel)
	s.CompactionThreshold = cmp.Or(s.CompactionThreshold, base.CompactionThreshold)
	s.CompactionReserve = cmp.Or(s.CompactionReserve, base.CompactionReserve)
	s.CompactionKeepRecent = cmp.Or(s.CompactionKeepRecent, base.CompactionKeepRecent)
	s.CompactionKeepTurns = cmp.Or(s.CompactionKeepTurns, base.CompactionKeepTurns)
	s.CompactionInstructions = cmp.Or(s.CompactionInstructions, base.CompactionInstructions)
	return s
}
