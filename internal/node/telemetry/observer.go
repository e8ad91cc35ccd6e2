package telemetry

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"harness-node/events"
)

// noVerdict counts an evaluation that gave none.
const noVerdict events.Verdict = "failed"

// observer counts and logs the turning points of sessions. It leaves out
// reasons and details, in which a model may quote anything.
type observer struct {
	log                           *slog.Logger
	achieved, recoveries          prometheus.Counter
	compactions, verdicts, pauses *prometheus.CounterVec
}

func newObserver(m meter, log *slog.Logger) *observer {
	return &observer{
		log:        log,
		achieved:   m.counter("goals_achieved_total", "Goals achieved."),
		recoveries: m.counter("session_recoveries_total", "Sessions taken up after an unclean stop."),
		compactions: startingAtZero(m.counters("compactions_total", "Attempts to fold a history.", "outcome"),
			"summarized", "mechanical", "failed"),
		verdicts: startingAtZero(m.counters("goal_verdicts_total", "Verdicts of checks and evaluators.", "verdict"),
			events.VerdictMet, events.VerdictNotMet, events.VerdictBlocked, noVerdict),
		pauses: startingAtZero(m.counters("goal_pauses_total", "Goals paused.", "reason"), pauseReasons()...),
	}
}

// pauseReasons are the causes of a paused session, less the one that only repeats its status.
func pauseReasons() (reasons []events.Cause) {
	for _, c := range events.Causes() {
		if c.Status == events.StatusPaused && c.Cause != events.Cause(c.Status) {
			reasons = append(reasons, c.Cause)
		}
	}
	return reasons
}

func (o *observer) observe(e events.Event) {
	switch body := e.Body.(type) {
	case *events.HistoryCompacted:
		if body.Mechanical {
			o.compactions.WithLabelValues("mechanical").Inc()
		} else {
			o.compactions.WithLabelValues("summarized").Inc()
		}
	case *events.CompactionFailed:
		o.compactions.WithLabelValues("failed").Inc()
	case *events.GoalEval:
		o.verdicts.WithLabelValues(string(body.Verdict)).Inc()
	case *events.GoalEvalFailed:
		o.verdicts.WithLabelValues(string(noVerdict)).Inc()
	case *events.GoalAchieved:
		o.achieved.Inc()
		o.log.Info("goal achieved", "session", e.SessionID, "checked", body.Checked,
			"turns", body.Spent.Turns, "tokens", body.Spent.Tokens, "cost_usd", body.Spent.CostUSD)
	case *events.GoalPaused:
		o.pauses.WithLabelValues(string(body.Reason)).Inc()
		o.log.Info("goal paused", "session", e.SessionID, "reason", string(body.Reason))
	case *events.SessionRecovered:
		o.recoveries.Inc()
		o.log.Info("session recovered", "session", e.SessionID, "seq", e.Seq)
	}
}
