"""The pipeline dashboard."""

from grafana.panels import Board, Panel, increase, rate

_WORK = rate('rollcast_phase_seconds_total{phase!~"wait_.*"}')
_CALLS = f"sum by (role, phase) ({rate('rollcast_phase_calls_total')})"

_TIME = [
    Panel(
        "Bottleneck",
        "What holds the run back. More actors help only when it is actor.",
        "none",
        {"{{role}}": "rollcast_bottleneck == 1"},
        "stack",
    ),
    Panel(
        "Time spent waiting",
        "The mean for each role. The bottleneck waits least.",
        "percentunit",
        {"{{role}}": f"avg by (role) ({rate('rollcast_waiting_seconds_total')})"},
    ),
    Panel(
        "Time in each phase",
        "As a share of a member's time, waiting aside.",
        "percentunit",
        {"{{role}} {{phase}}": f"avg by (role, phase) ({_WORK})"},
    ),
    Panel(
        "Slowest phases",
        "The mean time that each takes. `rollcast profile` has the extremes.",
        "s",
        {"{{role}} {{phase}}": f"sum by (role, phase) ({_WORK}) / ({_CALLS} > 0)"},
        log_scale=True,
    ),
]

_FLOW = [
    Panel(
        "Steps by actor",
        "An actor far below the others has a slow environment or host.",
        "suffix:/s",
        {"{{member}}": rate("rollcast_actor_steps_total")},
    ),
    Panel(
        "Weight lag",
        "The most that any member of a role is behind the published policy.",
        "suffix: versions",
        {"{{role}}": "max by (role) (rollcast_weights_lag_versions)"},
    ),
    Panel(
        "Queues",
        "Full queues are normal when the learners are the bottleneck.",
        "short",
        {
            "{{policy}} batches owed": "rollcast_owed_batches",
            "{{policy}} bundles handed out": "rollcast_queued_bundles",
            "actors waiting for credit": "rollcast_waiting_actors",
        },
    ),
    Panel(
        "Outboxes",
        "Experience that is not yet acknowledged. Past 64 MiB, an actor drops its oldest.",
        "bytes",
        {"{{member}}": "rollcast_outbox_bytes"},
    ),
    Panel(
        "Drops, duplicates and rejects",
        "A duplicate is harmless: it is a chunk that was resent, and stored once.",
        "short",
        {
            "steps dropped": increase("rollcast_dropped_steps_total"),
            "chunks resent": increase("rollcast_duplicate_chunks_total"),
            "messages rejected": increase("rollcast_rejected_messages_total"),
        },
    ),
    Panel(
        "Restarts",
        "Processes that filled a vacancy, even after a stop; and replaced environments.",
        "short",
        {"{{role}}": "rollcast_restarts_total", "environments": "sum(rollcast_env_restarts_total)"},
    ),
]

_RESOURCES = [
    Panel(
        "CPU",
        "100% is one core. An actor's environments are a process of their own.",
        "percentunit",
        {
            "{{role}}": f"sum by (role) ({rate('rollcast_cpu_seconds_total')})",
            "environments": f"sum({rate('rollcast_env_cpu_seconds_total')})",
        },
        "stack",
    ),
    Panel(
        "Memory",
        "The largest process of each role. Only the broker's should grow, until replay is full.",
        "bytes",
        {
            "{{role}}": "max by (role) (rollcast_resident_memory_bytes)",
            "environments": "max(rollcast_env_resident_memory_bytes)",
        },
    ),
    Panel(
        "Checkpoint age",
        "While the run learns, it stays under checkpoint.interval.",
        "s",
        {"age": "rollcast_checkpoint_age_seconds"},
    ),
    Panel(
        "Free disk",
        "Where the run directory is. The run fails, losing nothing, when it is full.",
        "bytes",
        {"free": "rollcast_disk_free_bytes"},
    ),
]

BOARD = Board(
    "pipeline",
    "Where time goes, what is queued or lost, and what the roles consume.",
    {"Time": _TIME, "Flow": _FLOW, "Resources": _RESOURCES},
)
