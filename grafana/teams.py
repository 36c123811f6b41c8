"""The dashboard for several agents, self-play and the curriculum."""

from grafana.panels import Board, Panel, final

_POLICIES = [
    Panel(
        "Win rate",
        "Over the last 100 training games, and in the latest evaluation. A draw is not a win.",
        "percentunit",
        {
            "{{policy}} training": "rollcast_win_rate",
            "{{policy}} evaluation": "rollcast_evaluation_win_rate",
        },
    ),
    Panel(
        "Return",
        "Of one agent, over the last ten training episodes. It falls as opponents get better.",
        "short",
        {"{{policy}}": "rollcast_episode_return"},
    ),
    Panel(
        "Survival time",
        "For how long an agent has lasted, over the last ten training episodes.",
        "suffix: steps",
        {"{{policy}}": "rollcast_episode_length"},
    ),
    Panel(
        "Entropy",
        "A policy with little left is easy for another to exploit.",
        "suffix: nats",
        {"{{policy}}": "rollcast_entropy"},
    ),
    Panel(
        "Losses",
        "Each policy has its own critic.",
        "short",
        {"{{policy}} policy": "rollcast_policy_loss", "{{policy}} critic": "rollcast_critic_loss"},
    ),
]

_CURRICULUM = [
    Panel(
        "Win rate by stage",
        "A stage is open while all before it are at curriculum.win_rate or above.",
        "percentunit",
        {"{{stage}}": "rollcast_stage_win_rate"},
    ),
    Panel(
        "Share of games",
        "A stage that is going badly gets more, and a closed one none.",
        "percentunit",
        {"{{stage}}": "rollcast_stage_share"},
        "stack",
    ),
    Panel(
        "Past policies",
        "Those kept for self-play.",
        "short",
        {"kept": final("rollcast_past_policies")},
        "number",
    ),
]

BOARD = Board(
    "teams",
    "How each policy fares, and where the curriculum stands.",
    {"Policies": _POLICIES, "Curriculum and self-play": _CURRICULUM},
)
