# Sample alert rules for the output of "aectl metrics" and the metrics.textfile setting.
groups:
  - name: aecron
    rules:
      - alert: AecronJobFailing
        expr: aecron_job_consecutive_failures > 0 unless aecron_job_paused == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.aecron_job }} has failed {{ $value }} times in a row"

      - alert: AecronJobStale
        expr: aecron_job_stale == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.aecron_job }} has not succeeded within expect_success_within"

      - alert: AecronJobNotRunning
        expr: >-
          aecron_job_problem{problem=~"stuck|no_parent|no_zone|no_calendar"}
          unless ignoring (problem) aecron_job_paused == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.aecron_job }} is not running: {{ $labels.problem }}"

      - alert: AecronJobMissed
        expr: >-
          increase(aecron_job_runs_total{result="missed"}[1h]) > 0
          or (aecron_job_runs_total{result="missed"}
              unless aecron_job_runs_total{result="missed"} offset 1h)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.aecron_job }} has missed a slot"

      # An idle daemon leaves the textfile alone, so its age proves nothing. An overdue start does.
      - alert: AecronNotStartingJobs
        expr: time() - min by (instance) (aecron_job_next_start_timestamp_seconds) > 300
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "aecrond on {{ $labels.instance }} seems to have stopped"

      # Whatever else aectl health has found, such as a lost directory of jobs or a new database.
      - alert: AecronUnhealthy
        expr: aecron_health_status > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "aecrond on {{ $labels.instance }} has problems; see aectl health"

      - alert: AecronStoreUnwritable
        expr: aecron_store_writable == 0
        labels: {severity: critical}
        annotations:
          summary: "aecrond on {{ $labels.instance }} cannot write its database"

      - alert: AecronBrokenFiles
        expr: aecron_reload_broken_files > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} files on {{ $labels.instance }} have errors; see aectl status"

      - alert: AecronAlertsUndelivered
        expr: aecron_alerts_undelivered > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "aecrond on {{ $labels.instance }} cannot deliver alerts; see aectl status"
