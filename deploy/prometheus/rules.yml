groups:
  - name: nextpick-records
    rules:
      - record: domain_model_role:nextpick_selections:increase1h
        expr: sum by (domain, model, role) (increase(nextpick_selections_total{moment!="candidates"}[1h]))
      - record: domain_model_role:nextpick_mrr:ratio1h
        expr: >
          sum by (domain, model, role) (increase(nextpick_reciprocal_rank_total{moment!="candidates"}[1h]))
          / (domain_model_role:nextpick_selections:increase1h > 0)
      - record: job:nextpick_lag_records:sum
        expr: sum by (job) (nextpick_lag_records)
      - record: job:nextpick_events:rate5m
        expr: sum by (job) (rate(nextpick_events_total[5m]))
      - record: job:nextpick_rejections:rate5m
        # Events from before a `forget` are kept out on purpose.
        expr: sum by (job) (rate(nextpick_rejections_total{reason!="forgotten"}[5m]))
      - record: job:nextpick_inputs:rate5m
        expr: >
          sum by (job) (
            rate(nextpick_events_total[5m]) or rate(nextpick_commands_total[5m])
            or rate(nextpick_duplicates_total[5m]) or rate(nextpick_rejections_total[5m])
          )

  - name: nextpick-alerts
    rules:
      - alert: NextpickWorkerDown
        expr: up{job="nextpick"} == 0 or absent(up{job="nextpick"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "A worker does not answer: {{ or $labels.instance \"none is left\" }}."
          remedy: Read the last line of its log, which names the cause, then start it again.

      - alert: NextpickWorkerNotConsuming
        expr: nextpick_ready == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} runs but is not consuming."
          remedy: Check that it reaches Kafka. If it is only recovering many users, wait.

      - alert: NextpickLagGrowing
        expr: job:nextpick_lag_records:sum > 10000 and deriv(job:nextpick_lag_records:sum[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} input records wait, and the number is rising."
          remedy: Add workers, up to one a partition, or raise --cache-users if the cache often misses.

      - alert: NextpickCheckpointStuck
        # A checkpoint that hangs is given up after 45 s, which resets its age. Restarts count
        # only while they keep coming, and by `changes`, as `increase` extrapolates.
        expr: >
          nextpick_checkpoint_age_seconds > 35
          or sum without (cause) (changes(nextpick_restarts_total[15m])) > 2
          and sum without (cause) (changes(nextpick_restarts_total[4m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot complete its checkpoints."
          remedy: Check the in-sync replicas of the state topic and of __transaction_state, and the log.

      - alert: NextpickRejections
        expr: job:nextpick_rejections:rate5m / job:nextpick_inputs:rate5m > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of inputs are refused."
          remedy: Run `nextpick tail --rejected` to see why, and mend the publisher.

      - alert: NextpickInputExpired
        # A worker counts the loss as it starts, which can be before its first scrape.
        expr: >
          (nextpick_expired_inputs_total > 0)
          unless (nextpick_expired_inputs_total == nextpick_expired_inputs_total offset 1h)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted {{ $value | humanize }} input records before they were read."
          remedy: Raise the input topics' retention, and publish the lost period again if you can.

      - alert: NextpickSchemaUnavailable
        expr: nextpick_partitions_awaiting_schema > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} source partitions wait for a schema on {{ $labels.instance }}."
          remedy: Check the Schema Registry, and the table [registry] of --sources. The log has the cause.

      - alert: NextpickStateUnreadable
        expr: increase(nextpick_rejections_total{reason="unreadable_state"}[15m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses a user whose stored state is damaged."
          remedy: Find the user with `nextpick tail --rejected`, then `nextpick send forget`.

      - alert: NextpickAccuracyBelowMru
        expr: >
          domain_model_role:nextpick_mrr:ratio1h{role="served"}
          - on (domain) group_left domain_model_role:nextpick_mrr:ratio1h{model="mru", role="shadow"}
          < 0
          and domain_model_role:nextpick_selections:increase1h > 1000
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} differs from mru by {{ $value | printf \"%.2f\" }} MRR in {{ $labels.domain }}."
          remedy: Fit a prior for this domain with `nextpick train`, or compare models with `nextpick evaluate`.
