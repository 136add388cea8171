# Prometheus's alerts for Weir. They take the workers of one job to share a `job` label.
groups:
  - name: weir
    rules:
      - alert: WeirJobDown
        expr: |
          max by (namespace, job) (max_over_time(weir_coordinator[6h]))
            unless max by (namespace, job) (weir_coordinator) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process runs {{ $labels.job }}. `weir status` says how it ended.

      - alert: WeirWorkerNotReady
        expr: weir_ready == 0 unless weir_rebuilding == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Worker {{ $labels.instance }} of {{ $labels.job }} is starting, or waits for a server.

      - alert: WeirJobBlocked
        expr: sum by (namespace, job, code) (weir_diagnoses{severity="error"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Job {{ $labels.job }} cannot go on ({{ $labels.code }}).

      - alert: WeirJobNeedsAttention
        expr: sum by (namespace, job, code) (weir_diagnoses{severity="warning"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Output of {{ $labels.job }} is held up or incomplete, or will be ({{ $labels.code }}).

      - alert: WeirJobRestarting
        expr: max by (namespace, job) (increase(weir_restarts_total[15m])) >= 3
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job }} keeps restarting.

      - alert: WeirCheckpointStuck
        expr: time() - min by (namespace, job) (weir_checkpoint_pending_timestamp_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: A checkpoint of {{ $labels.job }} has taken over 5 minutes, and holds output back.

      - alert: WeirCheckpointsFailing
        expr: sum by (namespace, job) (increase(weir_checkpoint_failures_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job }} could not store a checkpoint.

      - alert: WeirLagGrowing
        expr: |
          sum by (namespace, job) (deriv(weir_lag_records[10m])) > 0
            and sum by (namespace, job) (weir_lag_records)
              > 60 * sum by (namespace, job) (rate(weir_rows_read_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job }} is over a minute's reading behind, and falling further.

      - alert: WeirRowsDropped
        expr: |
          sum by (namespace, job) (
            rate(weir_operator_rows_late_total[10m]) + rate(weir_operator_rows_bad_total[10m])
          ) > 0.01 * sum by (namespace, job) (rate(weir_rows_read_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Job {{ $labels.job }} drops over 1% of its rows as late or bad.
