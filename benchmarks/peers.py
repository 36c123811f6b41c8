"""Stable-Baselines3 and SBX, each run in a new process with as many threads as it is given."""

import functools
import importlib
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from benchmarks.harness import end_with_parent
from rollcast import settings
from rollcast.shared.config import layers
from rollcast.shared.config.algo_settings import DqnSettings, PpoSettings, SacSettings
from rollcast.shared.config.schema import Config

T = TypeVar("T")

SB3, SBX = "Stable-Baselines3", "SBX"
PAPER_RECIPE = "halfcheetah-sac"  # SAC with the paper's settings, which a peer can match exactly
_MODULES = {SB3: "stable_baselines3", SBX: "sbx"}
_TRIALS, _TRIAL_SECONDS = 2, 2
# Updates that a peer makes in a row, as in a bundle of rollcast's. SBX compiles them as one call.
GROUP = 8

Maker = Callable[[str, int], Any]  # a peer's model, from its name and a seed


def afresh(threads: int, function: Callable[..., T], *arguments: object) -> T:
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, _prepare, (threads,)) as process:
        try:
            return process.submit(function, *arguments).result()
        except KeyboardInterrupt:
            for child in multiprocessing.active_children():  # or the pool would wait for it
                child.terminate()
            raise


def _prepare(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent
    end_with_parent()
    _limit(threads)


def _limit(threads: int) -> None:
    """JAX has no setting for this, and counts the cores that it may use."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    os.environ |= {"OMP_NUM_THREADS": str(threads), "JAX_PLATFORMS": "cpu"}


def best_threads(peer: str, make: Maker) -> int:
    cores = len(os.sched_getaffinity(0))
    choices = sorted({1, min(2, cores), min(4, cores), cores})
    rates = dict.fromkeys(choices, 0.0)
    for n in choices * _TRIALS:
        rates[n] = max(rates[n], afresh(n, steps_a_second, peer, make, _TRIAL_SECONDS))
    told = ", ".join(f"{rate:,.0f} with {threads}" for threads, rate in rates.items())
    print(f"  {peer}, steps a second by threads: {told}", flush=True)
    return max(rates, key=rates.__getitem__)


def steps_a_second(peer: str, make: Maker, seconds: float) -> float:
    """Once its warm-up and any compiling are over. Its set-up is paid for only once."""
    model = make(peer, 0)
    # It is timed over whole rollouts, or whole groups of updates.
    is_off_policy = hasattr(model, "train_freq")
    stride = model.n_envs * (model.train_freq.frequency if is_off_policy else model.n_steps)
    untimed = getattr(model, "learning_starts", 0) + max(100, 2 * stride)
    marks: list[tuple[float, int]] = []

    def goes_on(*_: object) -> bool:
        if model.num_timesteps >= untimed and model.num_timesteps % stride == 0:
            marks.append((time.monotonic(), model.num_timesteps))
        return not marks or marks[-1][0] - marks[0][0] < seconds

    model.learn(10**9, callback=goes_on)
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def library(peer: str) -> Any:
    return importlib.import_module(_MODULES[peer])


def with_settings_of(
    recipe: str,
    overrides: layers.Layer | None = None,
    *,
    group: int = 1,
    has_array_envs: bool = True,
) -> Maker:
    """The same networks, batches and number of updates as that recipe of rollcast's.

    Without `has_array_envs`, PPO steps its environments in turn, as the peer's manual has it.
    """
    return functools.partial(_like, config_of(recipe, overrides or {}), group, has_array_envs)


def config_of(recipe: str, overrides: layers.Layer) -> Config:
    return layers.resolve(settings.changes_of(recipe, settings.Flags(), []), overrides)


def _like(config: Config, group: int, has_array_envs: bool, peer: str, seed: int) -> Any:
    import torch

    from benchmarks.vector_env import make_envs

    algo = config.algo
    shared = {"batch_size": algo.batch_size, "gamma": algo.gamma, "seed": seed, "device": "cpu"}
    shared |= {"learning_rate": algo.policy_lr}
    if isinstance(algo, SacSettings):
        assert (algo.updates_per_step, algo.critic_lr) == (1, algo.policy_lr)
        return library(peer).SAC(
            "MlpPolicy",
            config.env.id,
            learning_starts=algo.warmup_steps,
            tau=algo.tau,
            train_freq=group,
            gradient_steps=group,
            policy_kwargs={"net_arch": list(algo.hidden)},
            **shared,
        )
    if isinstance(algo, DqnSettings):
        assert (algo.cnn, algo.hidden) == ("nature", (512,))  # as the peer's own
        return library(peer).DQN(
            "CnnPolicy",
            _stacked_frames(config),
            buffer_size=config.replay.capacity,
            learning_starts=algo.warmup_steps,
            exploration_initial_eps=0.05,  # its final value; at 1 it would act with no network
            train_freq=round(group / algo.updates_per_step),
            gradient_steps=group,
            **shared,
        )
    assert isinstance(algo, PpoSettings)
    envs = config.actors.count * config.actors.envs
    return library(peer).PPO(
        "MlpPolicy",
        make_envs(config.env.id, envs, seed, has_array_envs=has_array_envs),
        n_steps=algo.rollout_steps // envs,
        n_epochs=algo.epochs,
        policy_kwargs={"net_arch": list(algo.hidden), "activation_fn": torch.nn.ReLU},
        **shared,
    )


def _stacked_frames(config: Config) -> Any:
    """The very game that rollcast's actors play."""
    from gymnasium.wrappers import FrameStackObservation

    from rollcast.emulators import factories

    return FrameStackObservation(factories.find(config.env.id)({}, 1), config.env.frame_stack)
