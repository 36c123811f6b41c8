"""The overview dashboard."""

from grafana.panels import STATE, Board, Panel, final, rate

_NOW = [
    Panel(
        "State",
        "As `rollcast status` says it. Out of date, if the broker has vanished without an ending.",
        "none",
        {"{{state}}": STATE},
        "word",
    ),
    Panel(
        "Progress",
        "The share of the run's steps that are taken.",
        "percentunit",
        {"steps": f"{final('rollcast_env_steps_total')} / {final('rollcast_planned_steps')}"},
        "number",
    ),
    Panel(
        "Time left",
        "At the pace of its last five minutes of work. Blank unless it is running.",
        "dtdurations",
        {"left": "rollcast_seconds_left"},
        "number",
    ),
    Panel(
        "Best evaluation",
        "The return of the best checkpoint.",
        "short",
        {"{{policy}}": final("rollcast_best_evaluation_return")},
        "number",
    ),
    Panel(
        "Actors",
        "Actors in the run.",
        "none",
        {"actors": 'rollcast_role_members{role="actor"}'},
        "number",
    ),
    Panel(
        "Bottleneck",
        "More actors help only when this says actor.",
        "none",
        {"{{role}}": "rollcast_bottleneck == 1"},
        "word",
    ),
]

_EPISODES = [
    Panel(
        "Return",
        "Training episodes explore, and evaluations do not. Both should rise.",
        "short",
        {
            "{{policy}} training": "rollcast_episode_return",
            "{{policy}} evaluation": "rollcast_evaluation_return",
            "{{policy}} evaluation's spread": "rollcast_evaluation_return_std",
            "{{policy}} random play": "rollcast_random_return",
        },
    ),
    Panel(
        "Why it may not be learning",
        "Each likely cause, while it holds. `rollcast status` gives the evidence and what to try.",
        "none",
        {"{{policy}} {{cause}}": "rollcast_diagnosis"},
        "stack",
    ),
    Panel(
        "Episode length",
        "The mean over the last ten training episodes.",
        "suffix: steps",
        {"{{policy}}": "rollcast_episode_length"},
    ),
    Panel(
        "The environment's own figures",
        "The numbers in each episode's last info, as means over the last ten episodes.",
        "short",
        {"{{policy}} {{figure}}": "rollcast_episode_figure"},
    ),
    Panel(
        "Why episodes end",
        "Over the last 100. Blank unless the environment gives an end_reason, as Android games do.",
        "percentunit",
        {"{{policy}} {{reason}}": "rollcast_end_reason_share"},
    ),
]

_HEALTH = [
    Panel(
        "Throughput",
        "Environment steps and gradient steps.",
        "suffix:/s",
        {
            "steps": rate("rollcast_env_steps_total"),
            "{{policy}} critic updates": rate("rollcast_critic_updates_total"),
            "{{policy}} policy updates": rate("rollcast_policy_updates_total"),
        },
    ),
    Panel(
        "Members",
        "Processes in each role.",
        "none",
        {"{{role}}": "rollcast_role_members > 0"},
        "stack",
    ),
    Panel(
        "Alerts",
        "Empty is good. A pending alert fires if its cause lasts.",
        "none",
        {"{{alertname}}, {{alertstate}}": "count by (alertname, alertstate) (ALERTS)"},
        "stack",
    ),
]

BOARD = Board(
    "overview",
    "Is the run alive, is it learning, and what holds it back?",
    {"Now": _NOW, "Episodes": _EPISODES, "Health": _HEALTH},
)
