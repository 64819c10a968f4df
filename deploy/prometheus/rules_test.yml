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
      - {series: 'nextpick_rejections_total{job="nextpick", reason="invalid_field"}', values: 0+10x180}
      - {series: 'nextpick_expired_inputs_total{job="nextpick", instance="a"}', values: 7x180}
      - {series: 'nextpick_selections_total{domain="app", model="habit", role="served"}', values: 0+100x180}
      - {series: 'nextpick_selections_total{domain="app", model="mru", role="shadow"}', values: 0+100x180}
      - {series: 'nextpick_reciprocal_rank_total{domain="app", model="habit", role="served"}', values: 0+50x180}
      - {series: 'nextpick_reciprocal_rank_total{domain="app", model="mru", role="shadow"}', values: 0+40x180}
      - {series: 'nextpick_selections_total{domain="app", model="habit", role="served", moment="candidates"}', values: 0+100x180}
      - {series: 'nextpick_reciprocal_rank_total{domain="app", model="habit", role="served", moment="candidates"}', values: 0+90x180}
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
      - {series: 'nextpick_partitions_awaiting_schema{job="nextpick", instance="b"}', values: 1x180}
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
          - {labels: '{alertname="NextpickSchemaUnavailable"}', value: 1}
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

  - name: two restarts, sampled off the rules' grid, raise nothing
    interval: 17s
    input_series:
      - {series: 'nextpick_restarts_total{job="nextpick", instance="a", cause="kafka"}', values: 0x40 1x12 2x99}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertname="NextpickCheckpointStuck"}[1h])
        eval_time: 40m
        exp_samples: []

  - name: a checkpoint that fails every three minutes raises its alert
    interval: 1m
    input_series:
      - {series: 'nextpick_restarts_total{job="nextpick", instance="a", cause="kafka"}', values: 0x2 1x2 2x2 3x2 4x2 5x2 6x2}
    promql_expr_test:
      - expr: count(ALERTS{alertname="NextpickCheckpointStuck", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{value: 1}]

  - name: commands and repeats are inputs too, and erased events are no fault
    interval: 1m
    input_series:
      - {series: 'nextpick_commands_total{job="busy", command="predict"}', values: 0+60000x30}
      - {series: 'nextpick_events_total{job="busy", domain="app"}', values: 0+600x30}
      - {series: 'nextpick_rejections_total{job="busy", reason="invalid_field"}', values: 0+60x30}
      - {series: 'nextpick_duplicates_total{job="again"}', values: 0+60000x30}
      - {series: 'nextpick_rejections_total{job="again", reason="invalid_field"}', values: 0+60x30}
      - {series: 'nextpick_rejections_total{job="erased", reason="forgotten"}', values: 0+600x30}
    alert_rule_test:
      - {alertname: NextpickRejections, eval_time: 30m, exp_alerts: []}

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
