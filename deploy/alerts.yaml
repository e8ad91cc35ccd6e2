# Prometheus alert rules. They expect one job for each cluster, with a name that starts "harness-node".
groups:
  - name: harness-node
    rules:
      - alert: HarnessNodeDown
        expr: up{job=~"harness-node.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."
      - alert: HarnessStoreTrouble
        expr: harness_node_trouble > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The store of {{ $labels.instance }} has trouble: {{ $labels.kind }}."
      - alert: HarnessClusterSplit
        expr: min by (job) (harness_cluster_members) < count by (job) (harness_node_info)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Running nodes do not all see each other.
      - alert: HarnessJournalFailing
        expr: increase(harness_journal_append_failures_total{reason="error"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot store events. Look at its disk and at the quorum."
      - alert: HarnessJournalSlow
        expr: histogram_quantile(0.99, rate(harness_journal_append_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Appends on {{ $labels.instance }} take over a second."
      - alert: HarnessModelFailing
        expr: |
          sum by (job, model) (rate(harness_model_errors_total{class!="canceled"}[10m]))
            / sum by (job, model) (rate(harness_model_calls_total[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.model }} fail."
      - alert: HarnessSpendHigh
        # Set this to what an hour may cost, in dollars.
        expr: sum by (job) (increase(harness_model_cost_usd_total[1h])) > 100
        labels: {severity: warning}
        annotations:
          summary: 'Models cost {{ $value | printf "%.0f" }} dollars in the last hour.'
      - alert: HarnessGoalsHalted
        expr: sum by (job, reason) (increase(harness_goal_pauses_total{reason=~"provider_error|evaluator_failure|crash_loop|disk_full|damaged"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Goals paused with {{ $labels.reason }}, and need an operator."
      - alert: HarnessApprovalsWaiting
        expr: max by (job) (harness_sessions{status="approval"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} sessions wait for an approval."
      - alert: HarnessNearlyFull
        expr: sum by (job) (harness_sessions_working) / sum by (job) (harness_sessions_capacity) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The nodes are near max_active_sessions, past which new work is refused.
