package telemetry_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"harness-node/internal/node/nodetest"
	"harness-node/internal/util/must"
)

func TestMetricsAccountForTheWork(t *testing.T) {
	l := newLab(t)
	l.work()
	text := l.scrape()
	for _, line := range []string{
		`harness_model_calls_total{model="test/worker",purpose="work"} 3`,
		`harness_model_calls_total{model="test/worker",purpose="evaluation"} 1`,
		`harness_model_errors_total{class="permanent",model="test/worker"} 1`,
		`harness_model_call_duration_seconds_count{model="test/worker"} 3`,
		`harness_model_tokens_total{kind="input",model="test/worker",purpose="work"} 200`,
		`harness_model_tokens_total{kind="cache_read",model="test/worker",purpose="work"} 2000`,
		`harness_model_tokens_total{kind="output",model="test/worker",purpose="evaluation"} 10`,
		`harness_model_cost_usd_total{model="test/worker",purpose="work"} 20`,
		`harness_tool_calls_total{outcome="ok",tool="write_file"} 1`,
		`harness_tool_calls_total{outcome="error",tool="read_file"} 1`,
		`harness_goal_verdicts_total{verdict="met"} 1`,
		`harness_goals_achieved_total 1`,
		`harness_goal_pauses_total{reason="provider_error"} 1`,
		`harness_goal_pauses_total{reason="crash_loop"} 0`,
		`harness_sessions_capacity 10000`,
		`harness_cluster_members 1`,
	} {
		wantAll(t, text, "\n"+line+"\n")
	}
	if problems := must.Get(promlint.New(strings.NewReader(text)).Lint()); len(problems) > 0 {
		t.Errorf("Prometheus's linter found %v", problems)
	}
	if strings.Contains(text, "ses_0") || strings.Contains(text, private) || strings.Contains(text, nodetest.Token) {
		t.Errorf("a label names a session or quotes it:\n%s", text)
	}
}

func TestEveryMetricThatIsNamedExists(t *testing.T) {
	l := newLab(t)
	l.work()
	text := l.scrape()
	for _, file := range []string{"deploy/alerts.yaml", "deploy/dashboard.json", "docs/telemetry.md"} {
		names := regexp.MustCompile(`\b(harness|process|go)_\w+`).FindAllString(string(must.Get(os.ReadFile("../../../"+file))), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(text) {
				t.Errorf("%s names %s, which a node does not report", file, name)
			}
		}
	}
}

func TestMetricsAndProfilesNeedTheToken(t *testing.T) {
	l := newLab(t)
	for _, path := range []string{"/metrics", "/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/profile?seconds=1", "/debug/pprof/trace?seconds=0.01"} {
		for token, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, nodetest.Token: http.StatusOK} {
			if got, _ := l.Raw(http.MethodGet, path, "", "Authorization", "Bearer "+token); got != want {
				t.Errorf("%s with token %q: got %d, want %d", path, token, got, want)
			}
		}
	}
}

func TestLogsTellOutcomesAndHoldNoPromptOrKey(t *testing.T) {
	l := newLab(t)
	achieved, paused := l.work()
	logs := l.stop()
	wantAll(t, logs,
		fmt.Sprintf(`msg="goal achieved" session=%s checked=false turns=1 tokens=3330 cost_usd=30`, achieved),
		fmt.Sprintf(`msg="goal paused" session=%s reason=provider_error`, paused))
	if strings.Contains(logs, private) || strings.Contains(logs, nodetest.Token) {
		t.Errorf("something private was logged:\n%s", logs)
	}
}
