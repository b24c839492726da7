# Run with: promtool test rules aecron.rules.test.yml
rule_files: [aecron.rules.yml]
tests:
  - name: a paused job's failures are no news
    interval: 1m
    input_series:
      - {series: 'aecron_job_consecutive_failures{aecron_job="a"}', values: 2x5}
      - {series: 'aecron_job_paused{aecron_job="a"}', values: 0x5}
      - {series: 'aecron_job_consecutive_failures{aecron_job="b"}', values: 2x5}
      - {series: 'aecron_job_paused{aecron_job="b"}', values: 1x5}
    alert_rule_test:
      - eval_time: 1m
        alertname: AecronJobFailing
        exp_alerts:
          - exp_labels: {aecron_job: a, severity: warning}
            exp_annotations: {summary: a has failed 2 times in a row}

  - name: a stuck job fires unless it is paused
    interval: 1m
    input_series:
      - {series: 'aecron_job_problem{aecron_job="a", problem="stuck"}', values: 1x5}
      - {series: 'aecron_job_paused{aecron_job="a"}', values: 0x5}
      - {series: 'aecron_job_problem{aecron_job="b", problem="stuck"}', values: 1x5}
      - {series: 'aecron_job_paused{aecron_job="b"}', values: 1x5}
    alert_rule_test:
      - eval_time: 1m
        alertname: AecronJobNotRunning
        exp_alerts:
          - exp_labels: {aecron_job: a, problem: stuck, severity: critical}
            exp_annotations: {summary: "a is not running: stuck"}

  - name: a first miss fires, though its counter was never 0, and then clears
    interval: 1m
    input_series:
      - {series: 'aecron_job_runs_total{aecron_job="a", result="missed"}', values: _x10 1x100}
    alert_rule_test:
      - eval_time: 15m
        alertname: AecronJobMissed
        exp_alerts:
          - exp_labels: {aecron_job: a, result: missed, severity: warning}
            exp_annotations: {summary: a has missed a slot}
      - {eval_time: 90m, alertname: AecronJobMissed}

  - name: a textfile that stands still past a slot means a stopped daemon
    interval: 1m
    input_series:
      - {series: 'aecron_job_next_start_timestamp_seconds{instance="db"}', values: 600x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: AecronNotStartingJobs}
      - eval_time: 25m
        alertname: AecronNotStartingJobs
        exp_alerts:
          - exp_labels: {instance: db, severity: critical}
            exp_annotations: {summary: aecrond on db seems to have stopped}

  - name: a problem that no other rule names fires too
    interval: 1m
    input_series:
      - {series: 'aecron_health_status{instance="db"}', values: 0x20 1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: AecronUnhealthy}
      - eval_time: 40m
        alertname: AecronUnhealthy
        exp_alerts:
          - exp_labels: {instance: db, severity: warning}
            exp_annotations: {summary: aecrond on db has problems; see aectl health}
