# promtool test rules rules_test.yml
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy worker raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="nextpick", instance="a"}', values: 1x180}
      - {series: 'nextpick_ready{job="nextpick", instance="a"}', values: 0x3 1x177}
      - {series: 'nextpick_lag_records{job="nextpick", instance="a"}', values: 900000-5000x180}
      - {series: 'nextpick_checkpoint_age_seconds{job="nextpick", instance="a"}', values: 1x180}
      - {series: 'nextpick_restarts_total{job="nextpick", instance="a"}', values: 0x170 1x10}
      - {series: 'nextpick_events_total{job="nextpick", instance="a"}', values: 0+1000x180}
      - {series: 'nextpick_rejections_total{job="nextpick", reason="too_old"}', values: 0+10x180}
      - {series: 'nextpick_expired_inputs_total{job="nextpick", instance="a"}', values: 7x180}
      - {series: 'nextpick_selections_total{domain="app", model="habit", role="served"}', values: 0+100x180}
      - {series: 'nextpick_selections_total{domain="app", model="mru", role="shadow"}', values: 0+100x180}
      - {series: 'nextpick_reciprocal_rank_total{domain="app", model="habit", role="served"}', values: 0+50x180}
      - {series: 'nextpick_reciprocal_rank_total{domain="app", model="mru", role="shadow"}', values: 0+40x180}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 3h, exp_samples: []}
      - expr: round(100 * domain_model_role:nextpick_mrr:ratio1h{role="served"})
        eval_time: 3h
        exp_samples:
          - {labels: '{domain="app", model="habit", role="served"}', value: 50}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="nextpick", instance="a"}', values: 0x180}
      - {series: 'nextpick_ready{job="nextpick", instance="b"}', values: 0x180}
      - {series: 'nextpick_lag_records{job="nextpick", instance="b"}', values: 0+5000x180}
      - {series: 'nextpick_checkpoint_age_seconds{job="nextpick", instance="b"}', values: 40x180}
      - {series: 'nextpick_restarts_total{job="nextpick", instance="c"}', values: 0+1x180}
      - {series: 'nextpick_rejections_total{job="nextpick", reason="unreadable_state"}', values: 0+10x180}
      - {series: 'nextpick_expired_inputs_total{job="nextpick", instance="b"}', values: _x170 7x10}
      - {series: 'nextpick_selections_total{domain="app", model="habit", role="served"}', values: 0+100x180}
      - {series: 'nextpick_selections_total{domain="app", model="mru", role="shadow"}', values: 0+100x180}
      - {series: 'nextpick_reciprocal_rank_total{domain="app", model="habit", role="served"}', values: 0+30x180}
      - {series: 'nextpick_reciprocal_rank_total{domain="app", model="mru", role="shadow"}', values: 0+40x180}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="NextpickWorkerDown"}', value: 1}
          - {labels: '{alertname="NextpickWorkerNotConsuming"}', value: 1}
          - {labels: '{alertname="NextpickLagGrowing"}', value: 1}
          - {labels: '{alertname="NextpickCheckpointStuck"}', value: 2}
          - {labels: '{alertname="NextpickRejections"}', value: 1}
          - {labels: '{alertname="NextpickInputExpired"}', value: 1}
          - {labels: '{alertname="NextpickStateUnreadable"}', value: 1}
          - {labels: '{alertname="NextpickAccuracyBelowMru"}', value: 1}
    alert_rule_test:
      - {alertname: NextpickWorkerDown, eval_time: 2m, exp_alerts: []}
      - alertname: NextpickAccuracyBelowMru
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, domain: app, model: habit, role: served}
            exp_annotations:
              summary: habit differs from mru by -0.10 MRR in app.
              remedy: Fit a prior for this domain with `nextpick train`, or compare models with `nextpick evaluate`.

  - name: no worker is found at all
    interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: NextpickWorkerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: nextpick}
            exp_annotations:
              summary: "A worker does not answer: none is left."
              remedy: Read the last line of its log, which names the cause, then start it again.
