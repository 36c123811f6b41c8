"""Chooses the algorithm and the sizes that a user has left open, once the spaces are known."""

from collections.abc import Collection

from rollcast.shared.config import layers
from rollcast.shared.config.algorithms import fitting, is_path
from rollcast.shared.config.defaults.derived import derived_defaults
from rollcast.shared.config.defaults.games import for_turns
from rollcast.shared.config.defaults.sizes import Task, sizes_for
from rollcast.shared.config.layers import Layer
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec

_OF_THE_ENVIRONMENT = ("env.", "android.", "browser.")


def algorithm_for(spec: Spec, config: Config, changes: Layer) -> str:
    """The config's own, unless the user named none and it cannot choose these actions."""
    able, candidates = fitting(spec), layers.candidates(changes)
    is_open = "algo.name" not in changes and [config.algo.name] == candidates[:1]
    if not is_open or config.algo.name in able:
        return config.algo.name
    return next((name for name in candidates if name in able), able[0])


def defaults_for(
    spec: Spec, given: Layer, *, has_gpu: bool, streams: int = 0, can_batch: bool = True
) -> Layer:
    """Those that suit the task, for keys that are not `given`. That must name the algorithm."""
    of_game = for_turns(spec, given, layers.resolve(given), can_batch=can_batch)
    config = layers.resolve(of_game, given)
    capacity = config.replay.capacity if "replay.capacity" in given else None
    width = max(config.algo.hidden) if "algo.hidden" in given else 0
    sizes = sizes_for(config.algo.name, Task.of(spec, config, has_gpu, width), capacity)
    set_for_a_start = config.algorithm.fine_tuning if config.init.policy else {}
    sizes = {key: own for key, own in sizes.items() if key not in given | set_for_a_start}
    return sizes | of_game | derived_defaults(config, given, streams)


def refitted(spec: Spec, stored: Config, changes: Layer, *, has_gpu: bool) -> Layer:
    """For a config that was stored before the spaces were known: all that goes on top of it."""
    if is_path(stored.algo.name):
        return changes
    before = layers.flatten(stored.model_dump())
    # Other defaults follow from these.
    given = {key: own for key, own in before.items() if key.startswith(_OF_THE_ENVIRONMENT)}
    plain = layers.resolve(
        given, {"algo.name": stored.algo.name, "init.policy": stored.init.policy}
    )
    defaults = layers.flatten(plain.model_dump())
    given |= {key: own for key, own in before.items() if own != defaults.get(key)} | changes
    given["algo.name"] = algorithm_for(spec, stored, given)
    config = layers.resolve(defaults_for(spec, given, has_gpu=has_gpu), given)
    return layers.flatten(config.model_dump())


def in_words(config: Config, keys: Collection[str]) -> str:
    values = layers.flatten(config.model_dump(mode="json"))
    return f"Chosen for this task: {', '.join(f'{key} = {values[key]}' for key in keys)}."
