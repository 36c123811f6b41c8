"""Tiny runs in the test's own process, and all that one has stored."""

import csv

from safetensors import safe_open

import rollcast
from rollcast.broker.monitoring.reports import stored_status
from rollcast.shared.storage.run_directory import RunDirectory

TINY = {"algo.hidden": [8], "algo.batch_size": 16, "replay.capacity": 2_000, "eval.interval": 0}
OFF_POLICY = TINY | {"algo.warmup_steps": 40, "algo.updates_per_step": 0.5}
ON_POLICY = TINY | {"algo.rollout_steps": 32, "algo.epochs": 2}
EVALUATED = {"eval.interval": 40, "eval.episodes": 2, "eval.max_episode_steps": 10}


def train(run_dir, env, steps=100, settings=None, algo="sac", **options):
    overrides = (ON_POLICY if algo == "ppo" else OFF_POLICY) | (settings or {})
    options = {"in_process": True, "quiet": True, "device": "cpu"} | options
    return rollcast.train(
        env=env, algo=algo, steps=steps, run_dir=run_dir, overrides=overrides, **options
    )


def status(run_dir):
    return stored_status(RunDirectory(run_dir))


def table(run_dir, name):
    """Without the columns that tell the time."""
    with (run_dir / name).open(encoding="utf-8-sig", newline="") as file:
        return [row | {"time": "", "seconds": ""} for row in csv.DictReader(file)]


def digest_of(checkpoint):
    """Of its record and tensors. The file itself has its metadata in any order."""
    with safe_open(checkpoint, "numpy") as file:
        return file.metadata()["sha256"]


def learnt(run_dir):
    """Its replay, its last checkpoint and its training episodes."""
    checkpoints = RunDirectory(run_dir).checkpoints
    replay = {
        (policy, name): column.tobytes()
        for policy in checkpoints.latest().policies
        for name, column in rollcast.read_replay(run_dir, policy).items()
    }
    return replay, digest_of(checkpoints.paths()[0]), table(run_dir, "episodes.csv")


def scored(run_dir):
    best = RunDirectory(run_dir).checkpoints.best_path
    return digest_of(best), table(run_dir, "evaluations.csv")
