# For `promtool test rules`. Each instance is named for what happens to it.
rule_files: [../../grafana/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a broker is missed, unless its latest run was seen to end
    interval: 1m
    input_series:
      - series: up{instance="crashed", job="rollcast"}
        values: 1 1 0x60
      - series: rollcast_seen_timestamp_seconds{instance="crashed", run_id="earlier"}
        values: 0 stale
      - series: rollcast_state{instance="crashed", run_id="earlier", state="finished"}
        values: 1 stale
      - series: rollcast_seen_timestamp_seconds{instance="crashed", run_id="latest"}
        values: _ 60 stale
      - series: rollcast_state{instance="crashed", run_id="latest", state="finished"}
        values: _ 0 stale
      - series: up{instance="finished", job="rollcast"}
        values: 1 1 0x60
      - series: rollcast_seen_timestamp_seconds{instance="finished"}
        values: 0 60 stale
      - series: rollcast_state{instance="finished", state="finished"}
        values: 0 1 stale
      - series: up{instance="stopped", job="rollcast"}
        values: 1 1 0x60
      - series: rollcast_seen_timestamp_seconds{instance="stopped"}
        values: 0 60 stale
      - series: rollcast_state{instance="stopped", state="stopped"}
        values: 0 1 stale
      - series: up{instance="restarted", job="rollcast"}
        values: 1 1 0 1x60
      - series: up{instance="never-started", job="rollcast"}
        values: 0x60
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastBrokerDown", alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - { labels: '{instance="never-started"}', value: 1 }
      - expr: count by (instance) (ALERTS{alertname="RollcastBrokerDown", alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - { labels: '{instance="crashed"}', value: 1 }
          - { labels: '{instance="never-started"}', value: 1 }

  - name: a role is missed if the run needs it, or had it
    interval: 1m
    input_series:
      - series: rollcast_role_missing{instance="lost-critic", role="critic"}
        values: 0 1x10
      - series: rollcast_role_missing{instance="restarted", role="actor"}
        values: 0 1 0x10
      - series: rollcast_role_members{instance="lost-evaluator", role="evaluator"}
        values: 1 0x10
      - series: rollcast_role_members{instance="lingering", role="evaluator"}
        values: 1 0x10
      - series: rollcast_state{instance="lingering", state="finished"}
        values: 0 1x10
      - series: rollcast_role_members{instance="never-evaluated", role="evaluator"}
        values: 0x10
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastRoleDown", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="RollcastRoleDown", alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{instance="lost-critic"}', value: 1 }
          - { labels: '{instance="lost-evaluator"}', value: 1 }

  - name: a run with no tab or device is told of, after a while
    interval: 1m
    input_series:
      - series: rollcast_awaited{instance="closed", what="tab"}
        values: 0 1x20
      - series: rollcast_awaited{instance="booting", what="device"}
        values: 1x5 0x15
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastNothingToPlayOn", alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - { labels: '{instance="closed"}', value: 1 }

  - name: restarts are judged against the number of members
    interval: 1m
    input_series:
      - series: rollcast_restarts_total{instance="looping", role="critic"}
        values: 0+2x30
      - series: rollcast_role_members{instance="looping", role="critic"}
        values: 0x30
      - series: rollcast_restarts_total{instance="large", role="actor"}
        values: 0+2x30
      - series: rollcast_role_members{instance="large", role="actor"}
        values: 64x30
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastRestartLoop", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="looping"}', value: 1 }

  - name: a failure is still reported after its broker has gone
    interval: 1m
    input_series:
      - series: rollcast_state{instance="failed", state="failed"}
        values: 0 1 stale
      - series: rollcast_state{instance="well", state="failed"}
        values: 0x10
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastRunFailed", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="failed"}', value: 1 }

  - name: learning stalls, but not in a warm-up or a pause
    interval: 1m
    input_series:
      - series: rollcast_critic_updates_total{instance="stuck-actors", policy="default"}
        values: 5x20
      - series: rollcast_env_steps_total{instance="stuck-actors"}
        values: 9x20
      - series: rollcast_queued_bundles{instance="stuck-actors", policy="default"}
        values: 0x20
      - series: rollcast_state{instance="stuck-actors", state="running"}
        values: 1x20
      - series: rollcast_critic_updates_total{instance="stuck-learner", policy="default"}
        values: 5x20
      - series: rollcast_env_steps_total{instance="stuck-learner"}
        values: 0+9x20
      - series: rollcast_queued_bundles{instance="stuck-learner", policy="default"}
        values: 2x20
      - series: rollcast_state{instance="stuck-learner", state="running"}
        values: 1x20
      - series: rollcast_critic_updates_total{instance="warming-up", policy="default"}
        values: 0x20
      - series: rollcast_env_steps_total{instance="warming-up"}
        values: 0+9x20
      - series: rollcast_queued_bundles{instance="warming-up", policy="default"}
        values: 0x20
      - series: rollcast_state{instance="warming-up", state="running"}
        values: 1x20
      - series: rollcast_critic_updates_total{instance="paused", policy="default"}
        values: 5x20
      - series: rollcast_env_steps_total{instance="paused"}
        values: 9x20
      - series: rollcast_queued_bundles{instance="paused", policy="default"}
        values: 0x20
      - series: rollcast_state{instance="paused", state="running"}
        values: 0x20
      - series: rollcast_critic_updates_total{instance="well", policy="default"}
        values: 0+5x20
      - series: rollcast_env_steps_total{instance="well"}
        values: 0+9x20
      - series: rollcast_queued_bundles{instance="well", policy="default"}
        values: 2x20
      - series: rollcast_state{instance="well", state="running"}
        values: 1x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastLearningStalled", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (instance) (ALERTS{alertname="RollcastLearningStalled", alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{instance="stuck-actors"}', value: 1 }
          - { labels: '{instance="stuck-learner"}', value: 1 }

  - name: divergence is a restore, many skips, or Q far above what is earned
    interval: 1m
    input_series:
      - series: rollcast_snapshot_restores_total{instance="restored", policy="default"}
        values: 0x10 1x10
      - series: rollcast_skipped_updates_total{instance="skipping", policy="default"}
        values: 0+5x20
      - series: rollcast_skipped_updates_total{instance="skipped-once", policy="default"}
        values: 0x10 1x10
      - series: rollcast_predicted_return{instance="overestimating", policy="default"}
        values: 9000x20
      - series: rollcast_realised_return{instance="overestimating", policy="default"}
        values: 200x20
      - series: rollcast_predicted_return{instance="earning", policy="default"}
        values: 9000x20
      - series: rollcast_realised_return{instance="earning", policy="default"}
        values: 8000x20
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastDiverging", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="restored"}', value: 1 }
          - { labels: '{instance="skipping"}', value: 1 }
          - { labels: '{instance="overestimating"}', value: 1 }

  - name: only new drops count
    interval: 1m
    input_series:
      - series: rollcast_dropped_steps_total{instance="dropping"}
        values: 0x5 3x30
      - series: rollcast_dropped_steps_total{instance="dropped-long-ago"}
        values: 7x35
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastDataDropped", alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{instance="dropping"}', value: 1 }
      - expr: count by (instance) (ALERTS{alertname="RollcastDataDropped", alertstate="firing"})
        eval_time: 30m
        exp_samples: []

  - name: a disk is low if it is nearly full, or filling up
    interval: 1m
    input_series:
      - series: rollcast_disk_free_bytes{instance="nearly-full"}
        values: 500000000x30
      - series: rollcast_disk_size_bytes{instance="nearly-full"}
        values: 100000000000x30
      - series: rollcast_disk_free_bytes{instance="filling"}
        values: 9000000000-50000000x30
      - series: rollcast_disk_size_bytes{instance="filling"}
        values: 100000000000x30
      - series: rollcast_disk_free_bytes{instance="steady"}
        values: 9000000000x30
      - series: rollcast_disk_size_bytes{instance="steady"}
        values: 100000000000x30
    promql_expr_test:
      - expr: count by (instance) (ALERTS{alertname="RollcastDiskLow", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{instance="nearly-full"}', value: 1 }
          - { labels: '{instance="filling"}', value: 1 }

  - name: a parked device is reported until it is seen to, but not in a pause
    interval: 1m
    input_series:
      - series: rollcast_device_parked{instance="running", device="parked"}
        values: 0x4 1x15
      - series: rollcast_device_parked{instance="running", device="seen-to"}
        values: 0x4 1x5 0x9
      - series: rollcast_device_parked{instance="paused", device="paused"}
        values: 0x4 1x15
      - series: rollcast_state{instance="running", state="running"}
        values: 1x20
      - series: rollcast_state{instance="paused", state="running"}
        values: 1x2 0x17
    promql_expr_test:
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceParked", alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceParked", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{device="parked"}', value: 1 }

  - name: a device without steps is idle, unless it is parked or the run was paused
    interval: 1m
    input_series:
      - series: rollcast_device_steps_total{instance="running", device="stuck"}
        values: 0+600x3 1800x16
      - series: rollcast_device_parked{instance="running", device="stuck"}
        values: 0x20
      - series: rollcast_device_steps_total{instance="running", device="never-leased"}
        values: 0x20
      - series: rollcast_device_parked{instance="running", device="never-leased"}
        values: 0x20
      - series: rollcast_device_steps_total{instance="running", device="parked"}
        values: 9x20
      - series: rollcast_device_parked{instance="running", device="parked"}
        values: 1x20
      - series: rollcast_device_steps_total{instance="running", device="well"}
        values: 0+600x20
      - series: rollcast_device_parked{instance="running", device="well"}
        values: 0x20
      - series: rollcast_device_steps_total{instance="paused", device="paused"}
        values: 9x20
      - series: rollcast_device_parked{instance="paused", device="paused"}
        values: 0x20
      - series: rollcast_device_steps_total{instance="resumed", device="resumed"}
        values: 9x20
      - series: rollcast_device_parked{instance="resumed", device="resumed"}
        values: 0x20
      - series: rollcast_state{instance="running", state="running"}
        values: 1x20
      - series: rollcast_state{instance="paused", state="running"}
        values: 1x2 0x17
      - series: rollcast_state{instance="resumed", state="running"}
        values: 0x12 1x7
    promql_expr_test:
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceIdle", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceIdle", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{device="stuck"}', value: 1 }
          - { labels: '{device="never-leased"}', value: 1 }

  - name: the frame rate is judged by the time in play
    interval: 1m
    input_series:
      - series: rollcast_device_frames_total{instance="running", device="slow"}
        values: 0+180x20
      - series: rollcast_device_playing{instance="running", device="slow"}
        values: 1x20
      - series: rollcast_device_frames_total{instance="running", device="frozen"}
        values: 9x20
      - series: rollcast_device_playing{instance="running", device="frozen"}
        values: 1x20
      - series: rollcast_device_frames_total{instance="running", device="well"}
        values: 0+900x20
      - series: rollcast_device_playing{instance="running", device="well"}
        values: 1x20
      - series: rollcast_device_frames_total{instance="running", device="often-in-menus"}
        values: 0+450x20
      - series: rollcast_device_playing{instance="running", device="often-in-menus"}
        values: 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1
      - series: rollcast_device_frames_total{instance="running", device="never-playing"}
        values: 0x20
      - series: rollcast_device_playing{instance="running", device="never-playing"}
        values: 0x20
      - series: rollcast_device_frames_total{instance="paused", device="paused"}
        values: 9x20
      - series: rollcast_device_playing{instance="paused", device="paused"}
        values: 1x20
      - series: rollcast_state{instance="running", state="running"}
        values: 1x20
      - series: rollcast_state{instance="paused", state="running"}
        values: 1x2 0x17
    promql_expr_test:
      - expr: |
          count by (device) (ALERTS{alertname="RollcastDeviceFrameRateLow", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: |
          count by (device) (ALERTS{alertname="RollcastDeviceFrameRateLow", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{device="slow"}', value: 1 }
          - { labels: '{device="frozen"}', value: 1 }

  - name: latency counts only while there are steps
    interval: 1m
    input_series:
      - series: rollcast_device_latency_seconds{instance="running", device="late"}
        values: 0.3x20
      - series: rollcast_device_steps_total{instance="running", device="late"}
        values: 0+200x20
      - series: rollcast_device_latency_seconds{instance="running", device="late-once"}
        values: 0.02x16 0.3 0.02x2
      - series: rollcast_device_steps_total{instance="running", device="late-once"}
        values: 0+900x20
      - series: rollcast_device_latency_seconds{instance="running", device="stopped"}
        values: 0.3x20
      - series: rollcast_device_steps_total{instance="running", device="stopped"}
        values: 9x20
      - series: rollcast_device_latency_seconds{instance="paused", device="paused"}
        values: 0.3x20
      - series: rollcast_device_steps_total{instance="paused", device="paused"}
        values: 0+200x20
      - series: rollcast_state{instance="running", state="running"}
        values: 1x20
      - series: rollcast_state{instance="paused", state="running"}
        values: 1x2 0x17
    promql_expr_test:
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceLatencyHigh", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceLatencyHigh", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{device="late"}', value: 1 }

  - name: missed deadlines are judged as a share of the steps
    interval: 1m
    input_series:
      - series: rollcast_device_missed_deadlines_total{instance="running", device="often-late"}
        values: 0+200x20
      - series: rollcast_device_steps_total{instance="running", device="often-late"}
        values: 0+600x20
      - series: rollcast_device_missed_deadlines_total{instance="running", device="seldom-late"}
        values: 0+20x20
      - series: rollcast_device_steps_total{instance="running", device="seldom-late"}
        values: 0+900x20
      - series: rollcast_device_missed_deadlines_total{instance="running", device="stopped"}
        values: 9x20
      - series: rollcast_device_steps_total{instance="running", device="stopped"}
        values: 9x20
      - series: rollcast_device_missed_deadlines_total{instance="paused", device="paused"}
        values: 0+200x20
      - series: rollcast_device_steps_total{instance="paused", device="paused"}
        values: 0+600x20
      - series: rollcast_state{instance="running", state="running"}
        values: 1x20
      - series: rollcast_state{instance="paused", state="running"}
        values: 1x2 0x17
    promql_expr_test:
      - expr: |
          count by (device)
          (ALERTS{alertname="RollcastDeviceMissingDeadlines", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: |
          count by (device)
          (ALERTS{alertname="RollcastDeviceMissingDeadlines", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{device="often-late"}', value: 1 }

  - name: unreliable readings are judged as a share of all readings
    interval: 1m
    input_series:
      - series: rollcast_device_unreliable_readings_total{instance="running", device="misread"}
        values: 0+900x20
      - series: rollcast_device_readings_total{instance="running", device="misread"}
        values: 0+1800x20
      - series: >-
          rollcast_device_unreliable_readings_total{instance="running", device="seldom-misread"}
        values: 0+90x20
      - series: rollcast_device_readings_total{instance="running", device="seldom-misread"}
        values: 0+1800x20
      - series: rollcast_device_unreliable_readings_total{instance="running", device="unread"}
        values: 0x20
      - series: rollcast_device_readings_total{instance="running", device="unread"}
        values: 0x20
      - series: rollcast_device_unreliable_readings_total{instance="paused", device="paused"}
        values: 0+900x20
      - series: rollcast_device_readings_total{instance="paused", device="paused"}
        values: 0+1800x20
      - series: rollcast_state{instance="running", state="running"}
        values: 1x20
      - series: rollcast_state{instance="paused", state="running"}
        values: 1x2 0x17
    promql_expr_test:
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceUnreadable", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (device) (ALERTS{alertname="RollcastDeviceUnreadable", alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{device="misread"}', value: 1 }

  - name: a run without devices has no alerts about them
    interval: 1m
    input_series:
      - series: rollcast_state{instance="pendulum", state="running"}
        values: 1x20
    promql_expr_test:
      - expr: ALERTS{alertname=~"RollcastDevice.*"}
        eval_time: 20m
        exp_samples: []
