# Prometheus evaluates these, and Grafana shows them. They expect the scrape job to be `rollcast`.
groups:
  - name: rollcast
    rules:
      - alert: RollcastBrokerDown
        # By the latest run at that address, so that an earlier one's end hides no crash. The second
        # part is for an address at which no run has been seen.
        expr: |
          (
            topk by (instance) (1, last_over_time(rollcast_seen_timestamp_seconds[15d]))
            and on (instance) up{job="rollcast"} == 0
            unless on (instance, run_id)
            last_over_time(rollcast_state{state=~"finished|stopped"}[15d]) == 1
          ) or (
            up{job="rollcast"} == 0
            unless on (instance) last_over_time(rollcast_seen_timestamp_seconds[15d])
          )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The broker is down or stuck. Read its log.

      - alert: RollcastRoleDown
        # The second part is for the evaluator, which a run can do without.
        expr: |
          rollcast_role_missing == 1
          or (
            rollcast_role_members{role="evaluator"} == 0
            and max_over_time(rollcast_role_members[1d]) > 0
            unless on (instance) rollcast_state{state=~"finished|stopped"} == 1
          )
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The run has no {{ $labels.role }}. Read that role's log.

      - alert: RollcastNothingToPlayOn
        expr: rollcast_awaited{what=~"tab|device"} == 1
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: The run waits for a {{ $labels.what }}.

      - alert: RollcastRestartLoop
        expr: increase(rollcast_restarts_total[15m]) > 3 * clamp_min(rollcast_role_members, 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The {{ $labels.role }} keeps restarting. Read that role's log.

      - alert: RollcastRunFailed
        expr: max_over_time(rollcast_state{state="failed"}[15m]) == 1
        labels: { severity: critical }
        annotations:
          summary: The run has failed. The broker's log says why.

      - alert: RollcastLearningStalled
        # A warm-up has no updates either, but it has steps, and no bundle waits to be learnt.
        expr: |
          increase(rollcast_critic_updates_total[5m]) == 0
          and on (instance) rollcast_state{state="running"} == 1
          and on (instance) (
            rollcast_queued_bundles > 0 or increase(rollcast_env_steps_total[5m]) == 0
          )
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Every role is there, but nothing is being learnt. See who is busy in `rollcast status`.

      - alert: RollcastDiverging
        expr: |
          sum by (instance, run_id, policy) (increase(rollcast_snapshot_restores_total[15m])) > 0
          or sum by (instance, run_id, policy) (increase(rollcast_skipped_updates_total[15m])) > 10
          or max by (instance, run_id, policy) (
            min_over_time(rollcast_predicted_return[15m])
            > 1000 + 2 * abs(max_over_time(rollcast_realised_return[15m]))
          )
        labels: { severity: critical }
        annotations:
          summary: Losses or Q-values are running away. Lower the learning rates.

      - alert: RollcastDataDropped
        expr: increase(rollcast_dropped_steps_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Steps were NaN or infinite, or overflowed an outbox. The actors' logs say which.

      - alert: RollcastDiskLow
        expr: |
          rollcast_disk_free_bytes < 1e9
          or (
            rollcast_disk_free_bytes < 0.1 * rollcast_disk_size_bytes
            and predict_linear(rollcast_disk_free_bytes[1h], 24 * 3600) < 0
          )
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The run directory's disk is nearly full, or will be within a day. Make room.

  # Each is silent once the run is paused or over. Those that look back need it to have run throughout.
  - name: rollcast-devices
    rules:
      - alert: RollcastDeviceParked
        expr: |
          rollcast_device_parked == 1
          and on (instance) rollcast_state{state=~"running|waiting"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.device }} waits for a person. See its screen, and its actor's log."

      - alert: RollcastDeviceIdle
        # Whether no actor holds it, or one that does is stuck.
        expr: |
          increase(rollcast_device_steps_total[5m]) == 0
          and max_over_time(rollcast_device_parked[5m]) == 0
          and on (instance) min_over_time(rollcast_state{state="running"}[5m]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.device }} takes no steps. See if it is leased, and its actor's log."

      - alert: RollcastDeviceFrameRateLow
        # Judged by its time in play, since a still menu sends no frames.
        expr: |
          rate(rollcast_device_frames_total[5m])
          < 10 * (avg_over_time(rollcast_device_playing[5m]) > 0.2)
          and on (instance) min_over_time(rollcast_state{state="running"}[5m]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.device }} sends few frames. Use scrcpy, or run fewer devices."

      - alert: RollcastDeviceLatencyHigh
        # The gauge keeps its last value when steps stop.
        expr: |
          avg_over_time(rollcast_device_latency_seconds[5m]) > 0.1
          and increase(rollcast_device_steps_total[5m]) > 0
          and on (instance) min_over_time(rollcast_state{state="running"}[5m]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.device }} is answered late. Add actors, or free some cores."

      - alert: RollcastDeviceMissingDeadlines
        expr: |
          rate(rollcast_device_missed_deadlines_total[5m])
          > 0.1 * rate(rollcast_device_steps_total[5m])
          and on (instance) min_over_time(rollcast_state{state="running"}[5m]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.device }} has many late steps. See who is busy in `rollcast status`."

      - alert: RollcastDeviceUnreadable
        expr: |
          rate(rollcast_device_unreliable_readings_total[5m])
          > 0.2 * rate(rollcast_device_readings_total[5m])
          and on (instance) min_over_time(rollcast_state{state="running"}[5m]) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.device }} is often misread. Try `rollcast android calibrate`."
