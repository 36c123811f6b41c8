"""Sizes the default algorithms from a task's spaces, its `steps` and the learners' device."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.data.windows import SEQUENCE_STEPS

# The most numbers in an observation and an action together.
_SMALL_TASK, _MEDIUM_TASK, _LARGE_TASK, _SMALL_TABLE = 6, 12, 128, 64
_TRIES_OF_A_CHOICE = 150  # steps of exploration
_LONG_RUN, _VERY_LONG_RUN = 200_000, 500_000  # steps
_REPLAY_BYTES, _BATCH_BYTES = 4 << 30, 32 << 20
_REPLAY_ROWS = 1_000_000


class Task(NamedTuple):
    """Of the most demanding policy, where there are several."""

    numbers: int
    choices: int
    row_bytes: int
    seen_bytes: int  # that a batch holds for each sample
    has_images: bool
    has_grids: bool
    has_sets: bool
    steps: int
    has_gpu: bool
    given_width: int  # the widest of `algo.hidden`, or 0 if that is not set

    @classmethod
    def of(cls, spec: Spec, config: Config, has_gpu: bool, given_width: int) -> "Task":
        policies = spec.policies.values()
        return cls(
            numbers=max(
                each.features * each.frames + each.action.size * (1 + each.action_history)
                for each in policies
            ),
            choices=max(sum(each.action.choices) for each in policies),
            row_bytes=sum(each.dtype.itemsize for each in policies),
            seen_bytes=max(each.input_bytes for each in policies) * config.algo.steps_per_sample,
            has_images=any(each.images for each in policies),
            has_grids=any(each.grids for each in policies),
            has_sets=any(each.sets for each in policies),
            steps=config.steps,
            has_gpu=has_gpu,
            given_width=given_width,
        )


def _for_flashsac(task: Task) -> dict[str, Any]:
    is_long = task.steps >= _LONG_RUN
    is_modest = task.numbers <= _LARGE_TASK and not (is_long or task.has_sets or task.has_gpu)
    narrow = 128 if is_modest and task.numbers > _SMALL_TABLE else 64
    if task.numbers <= _SMALL_TASK and not is_long:
        hidden, batch = [32], 128
    elif task.numbers <= _MEDIUM_TASK or is_modest:
        hidden, batch = [narrow, narrow], 128
    elif task.has_gpu:
        hidden, batch = [256, 256], 256 if task.has_images else 512
    else:
        hidden, batch = [128, 128], 64 if task.has_images else 128 if task.has_sets else 256
    # In a short run, a narrow network learns as much as a wide one if it takes larger steps.
    width = max(task.given_width, *hidden)
    lr = 3e-4 if is_long or width > narrow else 1e-3 if width > 32 else 2e-3
    return {
        "algo.hidden": hidden,
        "algo.batch_size": batch,
        "algo.updates_per_step": 0.5 if task.has_images else 1.0,
        "algo.warmup_steps": _share(task.steps, 0.04, 500, 10_000),
        "algo.critic_lr": lr,
        "algo.policy_lr": lr,
        "algo.tau": 0.01 if width > 32 else 0.02,
        **({} if is_long else {"algo.final_lr_scale": 0.1}),  # so that it settles by its end
        # Longer returns pass a reward back sooner, but add the noise of more actions.
        **({"algo.n_step": 3} if task.numbers <= _MEDIUM_TASK and not is_long else {}),
    }


def _for_dqn(task: Task) -> dict[str, Any]:
    if task.has_images:
        hidden, batch, ratio = ([512], 256, 1 / 8) if task.has_gpu else ([512], 32, 1 / 4)
        lr, tau = _rates_for_images(task.steps)
    elif task.has_grids:
        hidden, batch, ratio, lr, tau = [128], 64, 1 / 4, 5e-4, 0.01
    else:
        hidden = [128, 128] if task.numbers <= _SMALL_TABLE else [256, 256]
        batch, ratio, lr, tau = 128, 1 / 2, 1e-3, 0.02
    trying = max(1_000, min(_TRIES_OF_A_CHOICE * task.choices, 100_000))
    sizes = {
        "algo.hidden": hidden,
        **({"algo.cnn": "impala"} if task.has_images and task.has_gpu else {}),
        "algo.batch_size": batch,
        "algo.updates_per_step": ratio,
        "algo.warmup_steps": _share(task.steps, 0.02, 500, 5_000),
        "algo.critic_lr": lr,
        "algo.tau": tau,
        "algo.exploration_steps": _share(task.steps, 0.1, trying, 100_000),
    }
    if trying > max(1_000, task.steps / 2):
        # It explores for most of the run. The random actions after one say little of it, and a
        # good one may be found late, and only once.
        sizes |= {"algo.n_step": 1, "algo.updates_per_step": 2 * ratio, "algo.final_lr_scale": 0.5}
    return sizes


def _rates_for_images(steps: int) -> tuple[float, float]:
    """DQN's learning rate and τ. At the papers' rates, a short run ends before it learns much."""
    if steps < _LONG_RUN:
        return 5e-4, 0.02
    return (2.5e-4, 0.01) if steps < _VERY_LONG_RUN else (1e-4, 0.005)


def _share(steps: int, share: float, least: int, most: int) -> int:
    return max(least, min(most, round(share * steps)))


_SIZES: dict[str, Callable[[Task], dict[str, Any]]] = {"flashsac": _for_flashsac, "dqn": _for_dqn}


def sizes_for(algorithm: str, task: Task, capacity: int | None = None) -> dict[str, Any]:
    """Nothing for an algorithm that keeps its paper's. `capacity` is replay's, if it is set."""
    if algorithm not in _SIZES:
        return {}
    sizes = _SIZES[algorithm](task)
    sizes["eval.interval"] = _share(task.steps, 0.05, 2_500, 50_000)  # evaluations take steps too
    if capacity is None and (rows := _REPLAY_BYTES // task.row_bytes) < _REPLAY_ROWS:
        sizes["replay.capacity"] = capacity = max(rows, 1_000)
    most = SEQUENCE_STEPS * max(1, _BATCH_BYTES // task.seen_bytes // SEQUENCE_STEPS)
    sizes["algo.batch_size"] = min(sizes["algo.batch_size"], most)
    for key in ("algo.batch_size", "algo.warmup_steps"):
        sizes[key] = min(sizes[key], capacity or _REPLAY_ROWS)
    return sizes
