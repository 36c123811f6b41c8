"""The defaults that follow from other settings."""

from collections.abc import Collection

from rollcast.shared.config.algo_settings import MAX_ROLLOUT_STEPS, OnPolicySettings, Td3Settings
from rollcast.shared.config.schema import ROWS_PER_ROLLOUT_STEP, Config

_SEGMENT_STEPS = 32  # of each environment in a rollout, so that advantages see some way ahead


def derived_defaults(config: Config, given: Collection[str], streams: int = 0) -> dict[str, int]:
    """`config` has the plain defaults. Only those keys are derived that are not `given`.

    `streams` is how many agents one actor plays at once, where that is known.
    """
    derived, actors = {}, config.actors.count
    # One actor serves every tab, and two copies of a real-time environment would drive one robot.
    if config.env_kind.evaluated_by == "actor" and "actors.count" not in given:
        derived["actors.count"] = actors = 1
    if isinstance(config.algo, Td3Settings):  # its targets move with its policy
        derived["algo.target_interval"] = config.algo.policy_interval
    if isinstance(config.algo, OnPolicySettings) and "algo.rollout_steps" not in given:
        streams = max(1, actors) * (streams or config.actors.envs)
        steps = min(_SEGMENT_STEPS * streams, MAX_ROLLOUT_STEPS)
        if "replay.capacity" in given:
            steps = min(steps, config.replay.capacity // ROWS_PER_ROLLOUT_STEP)
        if steps > config.algo.rollout_steps:
            derived["algo.rollout_steps"] = steps
            derived["replay.capacity"] = max(config.replay.capacity, ROWS_PER_ROLLOUT_STEP * steps)
    return {key: value for key, value in derived.items() if key not in given}
