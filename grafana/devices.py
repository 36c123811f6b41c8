"""The devices dashboard."""

from grafana.panels import Board, Panel, increase, rate


def _share(part: str, whole: str) -> str:
    """A gap, and not NaN, while there is nothing to take a share of."""
    return f"{rate(part)} / ({rate(whole)} > 0)"


_NOW = [
    Panel(
        "Devices",
        "Those in android.devices. Blank for a run that has none.",
        "none",
        {"devices": "count(rollcast_device_leased)"},
        "number",
    ),
    Panel(
        "Leased",
        "Devices that an actor holds.",
        "none",
        {"leased": "sum(rollcast_device_leased)"},
        "number",
    ),
    Panel(
        "Playing",
        "Devices that are in an episode.",
        "none",
        {"playing": "sum(rollcast_device_playing)"},
        "number",
    ),
    Panel(
        "Parked",
        "Devices that wait for a person.",
        "none",
        {"parked": "sum(rollcast_device_parked)"},
        "number",
    ),
]

_PACE = [
    Panel(
        "Frame rate",
        "Below the rate of steps, a frame is acted on twice. A still screen may send none.",
        "suffix:/s",
        {"{{device}}": rate("rollcast_device_frames_total")},
    ),
    Panel(
        "Steps",
        "Time in menus counts, so short episodes lower it.",
        "suffix:/s",
        {"{{device}}": rate("rollcast_device_steps_total")},
    ),
    Panel(
        "Latency",
        "From a frame's arrival to the touch that answers it. It should be well within a step.",
        "s",
        {"{{device}}": "rollcast_device_latency_seconds"},
    ),
    Panel(
        "Missed deadlines",
        "The share of steps that came late. The game does not wait for them.",
        "percentunit",
        {
            "{{device}}": _share(
                "rollcast_device_missed_deadlines_total", "rollcast_device_steps_total"
            )
        },
    ),
]

_HEALTH = [
    Panel(
        "Unreliable readings",
        "The share that were unsure or implausible. Rewards are made from readings.",
        "percentunit",
        {
            "{{device}}": _share(
                "rollcast_device_unreliable_readings_total", "rollcast_device_readings_total"
            )
        },
    ),
    Panel(
        "Time in play",
        "Over the last five minutes. The rest goes to menus, recovery and waiting.",
        "percentunit",
        {"{{device}}": "avg_over_time(rollcast_device_playing[5m])"},
    ),
    Panel(
        "Parked devices",
        "Each shows an unknown screen, or could not be recovered.",
        "none",
        {"{{device}}": "rollcast_device_parked"},
        "stack",
    ),
    Panel(
        "Recoveries",
        "A device's restart is a run of android.restart_command.",
        "short",
        {
            "{{device}} reconnections": increase("rollcast_device_reconnections_total"),
            "{{device}} game restarts": increase("rollcast_device_game_restarts_total"),
            "{{device}} restarts": increase("rollcast_device_restarts_total"),
        },
    ),
]

BOARD = Board(
    "devices",
    "Does each Android device keep pace, can it be read, and does it need a person?",
    {"Now": _NOW, "Pace": _PACE, "Health": _HEALTH},
)
