# promtool test rules deploy/prometheus/alerts.test.yml
# Each alert is shown to fire, and to stay quiet just short of that.
rule_files: [alerts.yml]

tests:
  - name: the service and its store are down
    interval: 1m
    input_series:
      - {series: 'up{job="posterity"}', values: 1 0 1 0x5}
      - {series: 'up{job="other"}', values: 0x8}
      - {series: posterity_store_up, values: 1 0 1 0x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: PosterityDown}
      - {eval_time: 4m, alertname: PosterityStoreDown}
      - eval_time: 5m
        alertname: PosterityDown
        exp_alerts:
          - exp_labels: {severity: critical, job: posterity}
            exp_annotations: {summary: "Posterity does not answer, or refuses Prometheus's token."}
      - eval_time: 5m
        alertname: PosterityStoreDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: MLflow does not answer. Loaded models do, but nothing can be fitted or changed.

  - name: server errors count, and refusals and probes do not
    interval: 1m
    input_series:
      - {series: 'posterity_http_requests_total{job="a", route="/v1/models", status="200"}', values: 0+94x20}
      - {series: 'posterity_http_requests_total{job="a", route="/v1/models", status="503"}', values: 0+6x20}
      - {series: 'posterity_http_requests_total{job="a", route="/healthz", status="200"}', values: 0+900x20}
      - {series: 'posterity_http_requests_total{job="b", route="/v1/models", status="422"}', values: 0+96x20}
      - {series: 'posterity_http_requests_total{job="b", route="/v1/models", status="500"}', values: 0+4x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: PosterityServerErrors
        exp_alerts:
          - exp_labels: {severity: critical, job: a}
            exp_annotations: {summary: "Over 5% of requests fail. Read the service's log, or add replicas."}

  - name: slow forecasts
    interval: 1m
    input_series:
      - series: 'posterity_http_request_duration_seconds_bucket{route="/v1/models/{name}/forecast", status="200", model="slow", le="2.5"}'
        values: 0+94x30
      - series: 'posterity_http_request_duration_seconds_bucket{route="/v1/models/{name}/forecast", status="200", model="slow", le="10.0"}'
        values: 0+100x30
      - series: 'posterity_http_request_duration_seconds_bucket{route="/v1/models/{name}/forecast", status="200", model="slow", le="+Inf"}'
        values: 0+100x30
      - series: 'posterity_http_request_duration_seconds_bucket{route="/v1/models/{name}/forecast", status="200", model="quick", le="2.5"}'
        values: 0+96x30
      - series: 'posterity_http_request_duration_seconds_bucket{route="/v1/models/{name}/forecast", status="200", model="quick", le="10.0"}'
        values: 0+100x30
      - series: 'posterity_http_request_duration_seconds_bucket{route="/v1/models/{name}/forecast", status="200", model="quick", le="+Inf"}'
        values: 0+100x30
    alert_rule_test:
      - eval_time: 25m
        alertname: PosteritySlowForecasts
        exp_alerts:
          - exp_labels: {severity: warning, model: slow}
            exp_annotations: {summary: Over 5% of the forecasts of slow take more than 2.5 seconds.}

  - name: refits that fail or miss the gate
    interval: 1m
    input_series:
      - {series: 'posterity_model_refit_status{model="a", status="failed"}', values: 1x9 0}
      - {series: 'posterity_model_refit_status{model="b", status="promoted"}', values: 1x10}
      - {series: 'posterity_model_gate_passed{model="a", fit="latest"}', values: 0x10}
      - {series: 'posterity_model_version{model="a", fit="latest"}', values: 4x10}
      - {series: 'posterity_model_champion_version{model="a"}', values: 3x9 4}
      - {series: 'posterity_model_gate_passed{model="b", fit="latest"}', values: 1x10}
      - {series: 'posterity_model_gate_passed{model="b", fit="champion"}', values: 0x10}
    alert_rule_test:
      - eval_time: 9m
        alertname: PosterityRefitFailed
        exp_alerts:
          - exp_labels: {severity: warning, model: a, status: failed}
            exp_annotations: {summary: The last refit of a failed. Its reasons say why.}
      - eval_time: 9m
        alertname: PosterityGateFailed
        exp_alerts:
          - exp_labels: {severity: warning, model: a, fit: latest}
            exp_annotations: {summary: The latest fit of a missed the gate. Read its diagnostics.}
      - {eval_time: 10m, alertname: PosterityRefitFailed}
      - {eval_time: 10m, alertname: PosterityGateFailed}

  - name: a model is left without a champion, or on hold
    interval: 1m
    input_series:
      - {series: 'posterity_model_champion_version{model="a"}', values: 0x120}
      - {series: 'posterity_model_champion_version{model="b"}', values: 0x100 1x20}
      - {series: 'posterity_model_held{model="a"}', values: 1x1440}
      - {series: 'posterity_model_held{model="b"}', values: 0x60 1x1380}
    alert_rule_test:
      - eval_time: 2h
        alertname: PosterityNoChampion
        exp_alerts:
          - exp_labels: {severity: warning, model: a}
            exp_annotations: {summary: "No version of a is served. Refit it, or delete it."}
      - eval_time: 1d
        alertname: PosterityLongHold
        exp_alerts:
          - exp_labels: {severity: info, model: a}
            exp_annotations: {summary: "A rollback has held a for a day, so no refit replaces it."}

  - name: schedules that bring nothing
    interval: 1m
    input_series:
      - {series: 'posterity_model_schedule_overdue_seconds{model="a"}', values: "7300"}
      - {series: 'posterity_model_schedule_overdue_seconds{model="b"}', values: "7100"}
      - {series: 'posterity_model_data_seen_age_seconds{model="a"}', values: "3100000"}
      - {series: 'posterity_model_data_seen_age_seconds{model="b"}', values: "3000000"}
      - {series: 'posterity_model_data_seen_age_seconds{model="paused"}', values: "3100000"}
      - {series: 'posterity_model_data_seen_age_seconds{model="unscheduled"}', values: "3100000"}
      - {series: 'posterity_model_schedule_paused{model="a"}', values: "0"}
      - {series: 'posterity_model_schedule_paused{model="b"}', values: "0"}
      - {series: 'posterity_model_schedule_paused{model="paused"}', values: "1"}
    alert_rule_test:
      - eval_time: 1m
        alertname: PosterityScheduleOverdue
        exp_alerts:
          - exp_labels: {severity: warning, model: a}
            exp_annotations: {summary: A scheduled refit of a has not ended after two hours.}
      - eval_time: 1m
        alertname: PosterityStaleData
        exp_alerts:
          - exp_labels: {severity: warning, model: a}
            exp_annotations: {summary: The champion of a has had no new data for 35 days. Check its source.}

  - name: poor forecasts, in every scored version and on enough observations
    interval: 1m
    input_series:
      - {series: 'posterity_model_hindsight_observations{model="a", back="1"}', values: 10x5}
      - {series: 'posterity_model_hindsight_observations{model="a", back="2"}', values: 20x5}
      - {series: 'posterity_model_hindsight_relative_wql{model="a", back="1"}', values: 1.1x5}
      - {series: 'posterity_model_hindsight_relative_wql{model="a", back="2"}', values: 1.5x5}
      - {series: 'posterity_model_hindsight_coverage{model="a", back="1"}', values: 0.4x5}
      - {series: 'posterity_model_hindsight_coverage{model="a", back="2"}', values: 0.2x5}
      - {series: 'posterity_model_hindsight_observations{model="once", back="1"}', values: 30x5}
      - {series: 'posterity_model_hindsight_relative_wql{model="once", back="1"}', values: 3x5}
      - {series: 'posterity_model_hindsight_relative_wql{model="once", back="2"}', values: 0.9x5}
      - {series: 'posterity_model_hindsight_coverage{model="once", back="1"}', values: 0x5}
      - {series: 'posterity_model_hindsight_coverage{model="once", back="2"}', values: 0.6x5}
      - {series: 'posterity_model_hindsight_observations{model="few", back="1"}', values: 29x5}
      - {series: 'posterity_model_hindsight_relative_wql{model="few", back="1"}', values: 3x5}
      - {series: 'posterity_model_hindsight_coverage{model="few", back="1"}', values: 0x5}
    alert_rule_test:
      - eval_time: 5m
        alertname: PosterityWorseThanNaive
        exp_alerts:
          - exp_labels: {severity: warning, model: a}
            exp_annotations: {summary: Seasonal naive beat each of the last versions of a.}
      - eval_time: 5m
        alertname: PosterityIntervalsTooNarrow
        exp_alerts:
          - exp_labels: {severity: warning, model: a}
            exp_annotations: {summary: The 80% intervals of a held under half of what happened.}
