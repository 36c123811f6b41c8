"""How many cores this process may use."""

import os


def count() -> int:
    has_affinity = hasattr(os, "sched_getaffinity")  # which macOS lacks
    return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
