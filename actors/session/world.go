package session

import (
	"cmp"
	"time"

	"harness-node/compaction"
	"harness-node/events"
	"harness-node/providers"
)

// World is everything beside the state that a decision depends on.
type World struct {
	Now      time.Time
	Settings events.Settings
	Info     func(model string) providers.Info
	// Gate may be nil: no call needs approval.
	Gate Gate
	// SharedCap says that the session works under a cap on dollars that it shares with others.
	SharedCap bool

	// The rest is what the session's actor has done so far on this node. Only Next reads it.

	// Discovered are the models that the providers have been asked about.
	Discovered    map[string]bool
	WorkspaceOpen bool
	Place         Place
	// NoTasks says that no task may start: the node is draining, or a cancelled task has yet to return.
	NoTasks bool
}

// Thresholds gives a model's window, the size above which a context is compacted, and why.
// The window is zero while it is unknown, and the size too unless a price gives one.
func Thresholds(settings events.Settings, info providers.Info) (window, compactAt int, why compaction.Reason) {
	budget := compaction.NewBudget(settings, limits(settings, info), compaction.Prefix{})
	if budget.Window == 0 && budget.Worthwhile == 0 {
		return 0, 0, ""
	}
	return budget.Window, budget.FoldsAt(), budget.Reason
}

// limits prefers a window set for the one model to one set for all.
func limits(settings events.Settings, info providers.Info) compaction.Model {
	window := info.Window
	if info.WindowSource != providers.SourceConfig {
		window = cmp.Or(settings.ContextWindowTokens, window)
	}
	return compaction.Model{Window: window, MaxOutput: info.MaxOutput, OutputChosen: info.OutputSource == providers.SourceConfig, Price: info.Price}
}

func (s *State) settings(w World) events.Settings { return s.Setup.Project.Over(w.Settings) }

func (s *State) budget(w World, model string) compaction.Budget {
	settings := s.settings(w)
	known := limits(settings, w.Info(model))
	known.Window = cmp.Or(s.Windows[model], known.Window)
	return compaction.NewBudget(settings, known, s.prefix())
}

// evaluator is the model that judges a goal with these terms, before any fallback.
func (s *State) evaluator(w World, terms events.Goal) string {
	return cmp.Or(terms.Evaluator, s.settings(w).GoalEvaluatorModel, s.worker())
}

func (s *State) workerAndSummarizer(w World) []string {
	return []string{s.worker(), cmp.Or(s.settings(w).CompactionModel, s.worker())}
}

// models lists those that the session may call next, with repeats.
func (s *State) models(w World) []string {
	if s.Goal.Open() {
		return s.withEvaluator(w, s.workerAndSummarizer(w), s.Goal.Terms)
	}
	return s.workerAndSummarizer(w)
}

func (s *State) withEvaluator(w World, models []string, terms events.Goal) []string {
	if evaluator := s.evaluator(w, terms); evaluator != events.NoEvaluator {
		return append(models, evaluator)
	}
	return models
}

// unpriced is the first of the models whose cost a dollar cap could not count, or "".
func (w World) unpriced(models []string) string {
	for _, model := range models {
		if !w.Info(model).Priced {
			return model
		}
	}
	return ""
}
