"""Names the code and the task that a run is measured with."""

import importlib.metadata
import subprocess
from pathlib import Path

from benchmarks.learning.results import Job, Origin, digest

_ROOT = Path(__file__).parents[2]
_SOURCE = ("actors", "broker", "emulators", "learners", "rollcast", "shared", "constraints.txt")


def origin_of(job: Job) -> Origin:
    row = job.row
    if job.program == "sb3":
        version = importlib.metadata.version("stable_baselines3")
        task = f"{row.peer} on {row.env} for {row.steps} steps"
    else:
        version = commit(*_SOURCE)  # so that a commit to the docs or the tests spoils no result
        task = f"{' '.join(row.arguments)}, time limit {row.time_limit}"
    return Origin(version=version, task=f"{task}, {row.episodes} episodes", sets=job.sets)


def commit(*paths: str) -> str:
    """The last commit to change those paths, or any, and a digest of the edits made since."""
    try:
        last = _git("log", "-1", "--format=%H", "--", *paths)[:7]
        new_files = _git("ls-files", "-z", "--others", "--exclude-standard", "--", *paths)
        edits = _git("diff", "HEAD", "--", *paths)
        edits += _git("hash-object", "--", *filter(None, new_files.split("\0")))
    except (OSError, subprocess.CalledProcessError):
        return "unknown"
    return f"{last}+{digest(edits)}" if edits else last


def _git(*arguments: str) -> str:
    command = ["git", *arguments]
    return subprocess.check_output(command, cwd=_ROOT, stderr=subprocess.DEVNULL, errors="replace")
