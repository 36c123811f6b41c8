"""The dashboard for the CALF shield."""

from grafana.panels import Board, Panel, rate

_STEPS = rate("rollcast_shield_steps_total")

_PANELS = [
    Panel(
        "Goal rate",
        "Of the last 100 training episodes. Below 1, the time limit is cutting the shield short.",
        "percentunit",
        {"{{policy}}": "rollcast_goal_rate"},
    ),
    Panel(
        "Steps by mode",
        "Fallback should give way to certified. If it does not, see calf.q_max and the κ bounds.",
        "percentunit",
        {
            "{{policy}} {{mode}}": f"sum by (policy, mode) ({_STEPS}) "
            f"/ on (policy) group_left () (sum by (policy) ({_STEPS}) > 0)"
        },
        "stack",
    ),
    Panel(
        "Certificate",
        "The mean over an actor's episodes. Within each it only rises, towards calf.q_max.",
        "short",
        {"{{policy}} {{member}}": "rollcast_shield_certificate"},
    ),
]

BOARD = Board("safety", "Whether the goal is reached, and who is driving.", {"Shield": _PANELS})
