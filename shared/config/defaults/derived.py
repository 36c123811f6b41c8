"""The defaults that follow from other settings."""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from rollcast.shared.config.algo_settings import MAX_ROLLOUT_STEPS, OnPolicySettings
from rollcast.shared.config.schema import ROWS_PER_ROLLOUT_STEP, Config, ReplaySettings
from rollcast.shared.config.section import Whole

_SEGMENT_STEPS = 32  # of each environment in a rollout, so that advantages see some way ahead
_STEPS = TypeAdapter(Whole)


def for_its_parts(config: Config) -> dict[str, int]:
    """With one part, there is no critic that could learn while the policy is held."""
    return {"init.hold_steps": 0} if len(config.algorithm.parts) == 1 else {}


def for_its_rollouts(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, int]:
    """Replay that holds rollouts of the given size. The config would be refused without it."""
    try:
        steps = _STEPS.validate_python(given.get("algo.rollout_steps"))
    except ValidationError:  # there is none, or the config's own checks will say what is wrong
        return {}
    return _replay_for(steps, defaults.get("replay.capacity", ReplaySettings().capacity))


def _replay_for(rollout_steps: int, capacity: int) -> dict[str, int]:
    return {"replay.capacity": max(capacity, ROWS_PER_ROLLOUT_STEP * rollout_steps)}


def derived_defaults(config: Config, given: Collection[str], streams: int = 0) -> dict[str, int]:
    """`config` has the plain defaults. Only those keys are derived that are not `given`.

    `streams` is how many agents one actor plays at once, where that is known.
    """
    derived, actors = {}, config.actors.count
    # One actor serves every tab, and two copies of a real-time environment would drive one robot.
    if config.env_kind.evaluated_by == "actor" and "actors.count" not in given:
        derived["actors.count"] = actors = 1
    if config.env.id.startswith("ALE/"):
        # One frame does not show motion. Ten long games would leave the best policy far behind.
        derived |= {"env.frame_stack": 4, "eval.episodes": 2}
    if config.env_kind.has_game_profile:  # a touch shows in the picture some steps later
        derived["env.action_history"] = 4
    for follower, leader in config.algorithm.follows.items():
        derived[f"algo.{follower}"] = getattr(config.algo, leader)
    derived |= for_its_parts(config)
    if isinstance(config.algo, OnPolicySettings) and "algo.rollout_steps" not in given:
        streams = max(1, actors) * (streams or config.actors.envs)
        steps = min(_SEGMENT_STEPS * streams, MAX_ROLLOUT_STEPS)
        if "replay.capacity" in given:
            steps = min(steps, config.replay.capacity // ROWS_PER_ROLLOUT_STEP)
        if steps > config.algo.rollout_steps:
            derived["algo.rollout_steps"] = steps
            derived |= _replay_for(steps, config.replay.capacity)
    return {key: value for key, value in derived.items() if key not in given}
