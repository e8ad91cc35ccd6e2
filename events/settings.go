package events

import "cmp"

// Settings are the configuration keys that a project may set for its own
// sessions. A zero value leaves the choice to the layer below.
type Settings struct {
	Model                  string   `json:"model,omitzero"`
	GoalEvaluatorModel     string   `json:"goal_evaluator_model,omitzero"`
	FallbackModels         []string `json:"fallback_models,omitempty"`
	ContextWindowTokens    int      `json:"context_window_tokens,omitzero"`
	CompactionModel        string   `json:"compaction_model,omitzero"`
	CompactionThreshold    float64  `json:"compaction_threshold,omitzero"`
	CompactionReserve      int      `json:"compaction_reserve_tokens,omitzero"`
	CompactionKeepRecent   int      `json:"compaction_keep_recent_tokens,omitzero"`
	CompactionKeepTurns    int      `json:"compaction_keep_turns,omitzero"`
	CompactionInstructions string   `json:"compaction_instructions,omitzero"`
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
