"""The learning dashboard."""

from grafana.panels import Board, Panel, increase, rate

_ACTIONS = 'rollcast_action_bucket{policy=~"$policy"}'

_POLICY = [
    Panel(
        "Policy loss",
        "Off-policy it is mostly minus Q, so it falls as the critics expect more.",
        "short",
        {"{{policy}}": "rollcast_policy_loss"},
    ),
    Panel(
        "Entropy",
        "It should settle at its target. Far below, the policy has stopped exploring.",
        "suffix: nats",
        {"{{policy}}": "rollcast_entropy", "{{policy}} target": "rollcast_target_entropy"},
    ),
    Panel(
        "Temperature",
        "The weight of the entropy bonus. It falls while entropy is above its target.",
        "short",
        {"{{policy}}": "rollcast_temperature"},
        log_scale=True,
    ),
    Panel(
        "Temperature loss",
        "Near zero once entropy has met its target.",
        "short",
        {"{{policy}}": "rollcast_temperature_loss"},
    ),
    Panel(
        "Action mean and spread",
        "For the first 16 dimensions, with each one's range scaled to [-1, 1].",
        "none",
        {
            "{{policy}} mean {{dimension}}": "rollcast_action_mean",
            "{{policy}} spread {{dimension}}": "rollcast_action_std",
        },
    ),
    Panel(
        "Action histogram of $policy",
        "Scaled to [-1, 1]. If all lies at the edges, the policy is saturated.",
        "none",
        {"{{le}}": f"sum by (le) ({increase(_ACTIONS)})"},
        "heatmap",
        per_policy=True,
    ),
]

_CRITICS = [
    Panel(
        "Critic loss",
        "Half the squared TD error. The twins should stay close.",
        "short",
        {
            "{{policy}} twin {{twin}}": "rollcast_twin_loss",
            "{{policy}} in all": "rollcast_critic_loss",
        },
        log_scale=True,
    ),
    Panel(
        "Q-values",
        "Over one batch. Values that grow without end mean divergence.",
        "short",
        {
            "{{policy}} highest": "rollcast_q_max",
            "{{policy}} mean": "rollcast_q_mean",
            "{{policy}} target": "rollcast_q_target",
            "{{policy}} lowest": "rollcast_q_min",
        },
    ),
    Panel(
        "Q against the realised return",
        "For the same recent steps. Q far above is overestimation. It runs a little above while "
        "the policy improves, and by SAC's entropy bonus.",
        "short",
        {
            "{{policy}} predicted": "rollcast_predicted_return",
            "{{policy}} realised": "rollcast_realised_return",
        },
    ),
    Panel(
        "TD error and the twins' gap",
        "Mean absolute values. A wide gap means that the critics are unsure.",
        "short",
        {"{{policy}} TD error": "rollcast_td_error", "{{policy}} gap": "rollcast_q_gap"},
        log_scale=True,
    ),
    Panel(
        "Gradient norms",
        "Before clipping to algo.max_grad_norm.",
        "short",
        {
            "{{policy}} critics": "rollcast_critic_gradient_norm",
            "{{policy}} policy": "rollcast_policy_gradient_norm",
        },
        log_scale=True,
    ),
    Panel(
        "Skipped updates",
        "Updates with a dangerous loss, and returns to a good snapshot. Both should be zero.",
        "short",
        {
            "{{policy}} {{member}} skipped": increase("rollcast_skipped_updates_total"),
            "{{policy}} {{member}} restored": increase("rollcast_snapshot_restores_total"),
        },
    ),
]

_DQN = [
    Panel(
        "Exploration",
        "The share of actions that are random. It falls over algo.exploration_steps.",
        "percentunit",
        {"{{policy}}": "rollcast_epsilon"},
    ),
]

_PPO = [
    Panel(
        "Policy movement",
        "How far each rollout moves the policy. Far above 0.02, lower algo.policy_lr.",
        "suffix: nats",
        {"{{policy}}": "rollcast_policy_kl"},
    ),
    Panel(
        "Fit and clipping",
        "The value function should explain ever more. A weight well under 1 is the price of lag.",
        "percentunit",
        {
            "{{policy}} variance explained": "rollcast_explained_variance",
            "{{policy}} steps clipped": "rollcast_clipped_ratio",
            "{{policy}} V-trace weight": "rollcast_importance_weight",
        },
    ),
    Panel(
        "Policy lag",
        "The age of the policies that made each rollout. algo.max_lag bounds it.",
        "suffix: versions",
        {
            "{{policy}} mean": "rollcast_policy_lag_versions",
            "{{policy}} oldest": "rollcast_policy_lag_max_versions",
        },
    ),
    Panel(
        "Stale steps",
        "Left out for their age. If there are many, the actors outrun the learners.",
        "suffix:/s",
        {"{{policy}}": rate("rollcast_stale_steps_total")},
    ),
]

_REPLAY = [
    Panel(
        "Replay size",
        "It levels off just under replay.capacity.",
        "short",
        {"{{policy}} transitions": "rollcast_replay_size"},
    ),
    Panel(
        "Replay memory",
        "What the stored rows take in the broker.",
        "bytes",
        {"{{policy}}": "rollcast_replay_bytes"},
    ),
    Panel(
        "Inserts and samples",
        "Transitions in, and batches out.",
        "suffix:/s",
        {
            "{{policy}} transitions in": rate("rollcast_replay_inserted_total"),
            "{{policy}} batches out": rate("rollcast_replay_sampled_batches_total"),
        },
    ),
    Panel(
        "Replay ratio",
        "Batches per step. Only real-time actors can hold it below its target.",
        "short",
        {
            "{{policy}} achieved": "rollcast_replay_ratio",
            "{{policy}} target": "rollcast_replay_target_ratio",
        },
    ),
    Panel(
        "Sample age",
        "How old sampled transitions are. Uniform sampling gives half of replay's size.",
        "suffix: steps",
        {"{{policy}}": "rollcast_replay_sample_age_steps"},
    ),
    Panel(
        "Priorities",
        "Empty unless replay.prioritized is set.",
        "short",
        {
            "{{policy}} mean": "rollcast_replay_priority_mean",
            "{{policy}} highest": "rollcast_replay_priority_max",
        },
        log_scale=True,
    ),
]

_OWN = [
    Panel(
        "Own metrics",
        "What an algorithm of your own records under names that rollcast does not have.",
        "short",
        {"{{policy}} {{name}}": "rollcast_algorithm"},
    ),
]

BOARD = Board(
    "learning",
    "What the policy, the critics and replay are doing.",
    {
        "Policy": _POLICY,
        "Critics": _CRITICS,
        "DQN": _DQN,
        "PPO": _PPO,
        "Replay": _REPLAY,
        "Your algorithm": _OWN,
    },
)
