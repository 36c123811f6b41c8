# A minute of a run with two policies, two actors and two devices, and what each panel should show.
# A counter's figure is its rise in a second. Increases are over 4 seconds.
series:
  run:
    seen_timestamp_seconds{title="duel"}: 1
    state_info{words="running"}: 1
    state{state="running"}: 1
    state{state="finished"}: 0
    bottleneck{role="critic"}: 1
    bottleneck{role="actor"}: 0
    env_steps_total: 50
    planned_steps: 12000
    seconds_left: 180
    role_members{role="actor"}: 2
    role_members{role="critic"}: 3
    role_members{role="evaluator"}: 0
    restarts_total{role="actor"}: 0.05
    waiting_actors: 1
    dropped_steps_total: 1
    duplicate_chunks_total: 2
    rejected_messages_total: 3
    checkpoint_age_seconds: 17
    disk_free_bytes: 5000
    past_policies: 6
    stage_win_rate{stage="easy"}: 0.8
    stage_share{stage="easy"}: 0.3
  policy="left":
    best_evaluation_return: 9
    episode_return: 4
    evaluation_return: 7
    evaluation_return_std: 2
    random_return: -1
    diagnosis{cause="wrong_values"}: 1
    episode_length: 30
    episode_figure{figure="hits"}: 3
    end_reason_share{reason="crash"}: 0.6
    win_rate: 0.55
    evaluation_win_rate: 0.65
    goal_rate: 0.9
    critic_updates_total: 20
    policy_updates_total: 10
    policy_lag_versions: 1.5
    policy_lag_max_versions: 3
    stale_steps_total: 8
    replay_size: 700
    replay_bytes: 7000
    replay_inserted_total: 45
    replay_sampled_batches_total: 21
    replay_ratio: 0.4
    replay_target_ratio: 0.5
    replay_sample_age_steps: 350
    replay_priority_mean: 0.2
    replay_priority_max: 5
    owed_batches: 16
    queued_bundles: 2
  policy="right":
    best_evaluation_return: -9
    episode_return: -4
    episode_length: 31
    critic_updates_total: 12
  policy="left", role="critic", member="critic-left":
    critic_loss: 0.7
    twin_loss{twin="0"}: 0.3
    twin_loss{twin="1"}: 0.4
    q_max: 8
    q_mean: 5
    q_target: 5.5
    q_min: 1
    predicted_return: 6
    realised_return: 4.5
    td_error: 0.9
    q_gap: 0.1
    critic_gradient_norm: 2.5
    epsilon: 0.05
    explained_variance: 0.75
    skipped_updates_total: 1
    snapshot_restores_total: 0.25
    algorithm{name="weight"}: 11
  policy="right", role="critic", member="critic-right":
    critic_loss: 1.7
    skipped_updates_total: 2
  policy="left", role="policy", member="policy-left":
    policy_loss: -5
    entropy: 0.6
    target_entropy: -1
    temperature: 0.02
    temperature_loss: 0.03
    policy_gradient_norm: 3.5
    policy_kl: 0.01
    clipped_ratio: 0.15
    importance_weight: 0.95
    action_mean{dimension="0"}: 0.25
    action_std{dimension="0"}: 0.35
    action_bucket{le="0.5"}: 10
    action_bucket{le="+Inf"}: 30
  policy="right", role="policy", member="policy-right":
    entropy: 0.16
    action_bucket{le="0.5"}: 100
    action_bucket{le="+Inf"}: 300
  role="critic", member="critic-left":
    cpu_seconds_total: 0.9
    resident_memory_bytes: 400
    waiting_seconds_total: 0.1
  role="actor", member="a":
    actor_steps_total: 30
    cpu_seconds_total: 0.2
    env_cpu_seconds_total: 0.3
    resident_memory_bytes: 100
    env_resident_memory_bytes: 60
    env_restarts_total: 0.1
    outbox_bytes: 64
    weights_lag_versions: 1
    waiting_seconds_total: 0.2
    phase_seconds_total{phase="step"}: 0.6
    phase_calls_total{phase="step"}: 30
    phase_seconds_total{phase="wait_credit"}: 0.2
    phase_calls_total{phase="wait_credit"}: 1
    shield_steps_total{policy="left", mode="certified"}: 24
    shield_steps_total{policy="left", mode="fallback"}: 6
    shield_steps_total{policy="right", mode="fallback"}: 30
    shield_certificate{policy="left"}: -20
  role="actor", member="b":
    actor_steps_total: 20
    cpu_seconds_total: 0.1
    env_cpu_seconds_total: 0.4
    resident_memory_bytes: 120
    env_resident_memory_bytes: 50
    env_restarts_total: 0.05
    weights_lag_versions: 4
    waiting_seconds_total: 0.6
    phase_seconds_total{phase="step"}: 0.2
    phase_calls_total{phase="step"}: 20
    shield_steps_total{policy="left", mode="certified"}: 6
    shield_steps_total{policy="left", mode="fallback"}: 14
  device="one":
    device_leased: 1
    device_playing: 1
    device_parked: 0
    device_frames_total: 30
    device_steps_total: 15
    device_latency_seconds: 0.02
    device_missed_deadlines_total: 3
    device_readings_total: 40
    device_unreliable_readings_total: 2
    device_reconnections_total: 0.25
    device_game_restarts_total: 0.5
    device_restarts_total: 0.75
  device="two":
    device_leased: 1
    device_playing: 0
    device_parked: 1
    device_steps_total: 0
    device_missed_deadlines_total: 0
  device="three":
    device_leased: 0

# With `left` chosen, for the panel that is repeated for each policy.
panels:
  overview:
    State: {running: 1}
    Progress: {steps: 0.25}
    Time left: {left: 180}
    Best evaluation: {left: 9, right: -9}
    Actors: {actors: 2}
    Bottleneck: {critic: 1}
    Return:
      left training: 4
      right training: -4
      left evaluation: 7
      left evaluation's spread: 2
      left random play: -1
    Why it may not be learning: {left wrong_values: 1}
    Episode length: {left: 30, right: 31}
    The environment's own figures: {left hits: 3}
    Why episodes end: {left crash: 0.6}
    Throughput:
      {steps: 50, left critic updates: 20, right critic updates: 12, left policy updates: 10}
    Members: {actor: 2, critic: 3}
    Alerts: {}
  learning:
    Policy loss: {left: -5}
    Entropy: {left: 0.6, right: 0.16, left target: -1}
    Temperature: {left: 0.02}
    Temperature loss: {left: 0.03}
    Action mean and spread: {left mean 0: 0.25, left spread 0: 0.35}
    Action histogram of $policy: {"0.5": 40, +Inf: 120}
    Critic loss: {left twin 0: 0.3, left twin 1: 0.4, left in all: 0.7, right in all: 1.7}
    Q-values: {left highest: 8, left mean: 5, left target: 5.5, left lowest: 1}
    Q against the realised return: {left predicted: 6, left realised: 4.5}
    TD error and the twins' gap: {left TD error: 0.9, left gap: 0.1}
    Gradient norms: {left critics: 2.5, left policy: 3.5}
    Skipped updates:
      {left critic-left skipped: 4, right critic-right skipped: 8, left critic-left restored: 1}
    Exploration: {left: 0.05}
    Policy movement: {left: 0.01}
    Fit and clipping:
      {left variance explained: 0.75, left steps clipped: 0.15, left V-trace weight: 0.95}
    Policy lag: {left mean: 1.5, left oldest: 3}
    Stale steps: {left: 8}
    Replay size: {left transitions: 700}
    Replay memory: {left: 7000}
    Inserts and samples: {left transitions in: 45, left batches out: 21}
    Replay ratio: {left achieved: 0.4, left target: 0.5}
    Sample age: {left: 350}
    Priorities: {left mean: 0.2, left highest: 5}
    Own metrics: {left weight: 11}
  pipeline:
    Bottleneck: {critic: 1}
    Time spent waiting: {actor: 0.4, critic: 0.1}
    Time in each phase: {actor step: 0.4}
    Slowest phases: {actor step: 0.016}
    Steps by actor: {a: 30, b: 20}
    Weight lag: {actor: 4}
    Queues: {left batches owed: 16, left bundles handed out: 2, actors waiting for credit: 1}
    Outboxes: {a: 64}
    Drops, duplicates and rejects: {steps dropped: 4, chunks resent: 8, messages rejected: 12}
    Restarts: {actor: 3, environments: 9}
    CPU: {actor: 0.3, critic: 0.9, environments: 0.7}
    Memory: {actor: 120, critic: 400, environments: 60}
    Checkpoint age: {age: 17}
    Free disk: {free: 5000}
  devices:
    Devices: {devices: 3}
    Leased: {leased: 2}
    Playing: {playing: 1}
    Parked: {parked: 1}
    Frame rate: {one: 30}
    Steps: {one: 15, two: 0}
    Latency: {one: 0.02}
    Missed deadlines: {one: 0.2}
    Unreliable readings: {one: 0.05}
    Time in play: {one: 1, two: 0}
    Parked devices: {one: 0, two: 1}
    Recoveries: {one reconnections: 1, one game restarts: 2, one restarts: 3}
  safety:
    Goal rate: {left: 0.9}
    Steps by mode: {left certified: 0.6, left fallback: 0.4, right fallback: 1}
    Certificate: {left a: -20}
  teams:
    Win rate: {left training: 0.55, left evaluation: 0.65}
    Return: {left: 4, right: -4}
    Survival time: {left: 30, right: 31}
    Entropy: {left: 0.6, right: 0.16}
    Losses: {left policy: -5, left critic: 0.7, right critic: 1.7}
    Win rate by stage: {easy: 0.8}
    Share of games: {easy: 0.3}
    Past policies: {kept: 6}
