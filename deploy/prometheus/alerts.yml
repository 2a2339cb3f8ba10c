groups:
  - name: service
    rules:
      - alert: PosterityDown
        expr: up{job="posterity"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Posterity does not answer, or refuses Prometheus's token.

      - alert: PosterityStoreDown
        expr: posterity_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: MLflow does not answer. Loaded models do, but nothing can be fitted or changed.

      - alert: PosterityServerErrors
        expr: |
          sum by (job) (rate(posterity_http_requests_total{route=~"/v1/.*", status=~"5.."}[5m]))
            / sum by (job) (rate(posterity_http_requests_total{route=~"/v1/.*"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of requests fail. Read the service's log, or add replicas.

      - alert: PosteritySlowForecasts
        expr: |
          histogram_quantile(0.95, sum by (job, model, le) (rate(
            posterity_http_request_duration_seconds_bucket{route="/v1/models/{name}/forecast", status="200"}[5m]
          ))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the forecasts of {{ $labels.model }} take more than 2.5 seconds.

  - name: models
    rules:
      - alert: PosterityNoChampion
        expr: posterity_model_champion_version == 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: No version of {{ $labels.model }} is served. Refit it, or delete it.

      - alert: PosterityRefitFailed
        expr: posterity_model_refit_status{status="failed"} == 1
        labels: {severity: warning}
        annotations:
          summary: The last refit of {{ $labels.model }} failed. Its reasons say why.

      - alert: PosterityGateFailed
        # Unless that fit has been promoted by hand.
        expr: |
          posterity_model_gate_passed{fit="latest"} == 0
            unless ignoring (fit) posterity_model_version{fit="latest"}
              == ignoring (fit) posterity_model_champion_version
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The latest fit of {{ $labels.model }} missed the gate. Read its diagnostics.

      - alert: PosterityScheduleOverdue
        expr: posterity_model_schedule_overdue_seconds > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: A scheduled refit of {{ $labels.model }} has not ended after two hours.

      - alert: PosterityStaleData
        expr: posterity_model_data_seen_age_seconds > 35 * 86400 and posterity_model_schedule_paused == 0
        labels: {severity: warning}
        annotations:
          summary: The champion of {{ $labels.model }} has had no new data for 35 days. Check its source.

      - alert: PosterityLongHold
        expr: posterity_model_held == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: A rollback has held {{ $labels.model }} for a day, so no refit replaces it.

      - alert: PosterityWorseThanNaive
        expr: |
          min without (back) (posterity_model_hindsight_relative_wql) > 1
            and sum without (back) (posterity_model_hindsight_observations) >= 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Seasonal naive beat each of the last versions of {{ $labels.model }}.

      - alert: PosterityIntervalsTooNarrow
        expr: |
          max without (back) (posterity_model_hindsight_coverage) < 0.5
            and sum without (back) (posterity_model_hindsight_observations) >= 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The 80% intervals of {{ $labels.model }} held under half of what happened.
