"""What a sweep is to try, and the checks that it passes before anything starts."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rollcast import settings
from rollcast.broker.validation import game_for, validate_config
from rollcast.emulators.environments import describe
from rollcast.emulators.simulator.pool import Description
from rollcast.reporting.comparison import in_words
from rollcast.shared.code import fingerprint
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config import layers
from rollcast.shared.config.layers import Layer
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import UserError
from rollcast.sweep.axes import Axis, Range

MAX_RUNS = 10_000
DEFAULT_TRIALS = 20

_OF_THE_SPACES = {"env", "android", "browser", "policies", "curriculum"}


@dataclass(frozen=True)
class Plan:
    folder: Path
    base: Layer  # what every trial has
    axes: dict[str, Axis]
    seeds: range
    trials: int | None  # of a search; a grid has one for each combination

    @classmethod
    def of(
        cls, folder: Path, changes: Layer, axes: dict[str, Axis], seeds: int, trials: int | None
    ) -> "Plan":
        # Flags give numbers as text, and 1e4 steps are the same sweep as 10000.
        numbers = layers.resolve({key: changes[key] for key in ("seed", "steps") if key in changes})
        first = numbers.seed
        changes = changes | ({"steps": numbers.steps} if "steps" in changes else {})
        left_out = {"seed", layers.DECLARATION, *axes}
        base = {key: value for key, value in changes.items() if key not in left_out}
        if any(isinstance(axis, Range) for axis in axes.values()):
            trials = trials or DEFAULT_TRIALS
        runs = seeds * (trials or math.prod(len(axis.values) for axis in axes.values()))
        if runs > MAX_RUNS:
            raise UserError(
                f"That is {runs:,} runs, and a sweep may have {MAX_RUNS:,}. "
                "Vary less, or search with --trials N."
            )
        return cls(folder.expanduser().absolute(), base, axes, range(first, first + seeds), trials)

    def grid(self) -> list[Layer]:
        combinations = itertools.product(*(axis.values for axis in self.axes.values()))
        return [dict(zip(self.axes, values, strict=True)) for values in combinations]

    def samples(self) -> list[Layer]:
        """The trials of a grid. For a search, each value and each end of a range, once."""
        if not self.trials:
            return self.grid()
        first = {key: axis.values[0] for key, axis in self.axes.items()}
        others = ({key: value} for key, axis in self.axes.items() for value in axis.values[1:])
        return [first, *(first | each for each in others)]

    def request(self, varied: Layer) -> settings.Request:
        """As for a new run."""
        flags = settings.Flags(run_dir=self.folder / "new")
        return settings.request(self.base, flags, [layers.flatten(varied)])


class Checked(NamedTuple):
    configs: list[Config]  # of a plan's samples
    code: Fingerprint  # that they run


async def checked(plan: Plan, *, has_gpu: bool) -> Checked:
    """Raises UserError for a sample that could not train."""
    samples, requests = plan.samples(), []
    for varied in samples:  # first all that is quick to check
        with _blaming(varied):
            requests.append(request := plan.request(varied))
            request.require_env_file()
            if not request.config().eval.interval:
                raise UserError("A sweep ranks by evaluations, and eval.interval is 0. Raise it.")
    described: dict[str, Description] = {}
    code: Fingerprint = {}
    for varied, request in zip(samples, requests, strict=True):
        with _blaming(varied):
            game = game_for(request.directory, config := request.config())
            terms = f"{config.model_dump(include=_OF_THE_SPACES)} {config.algo.global_state}"
            if terms not in described:
                described[terms] = await describe(config, game)
            spec, own, streams = described[terms]
            code |= {f"{part} ({Path(config.env.id).name})": each for part, each in own.items()}
            code |= fingerprint.of_named_files(config, game)
            fitted = request.fitted(spec, streams, has_gpu=has_gpu)
            validate_config(request.directory, fitted.config(), spec)
    return Checked([request.config() for request in requests], code)


@contextlib.contextmanager
def _blaming(varied: Layer) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        which = f" That is the trial with {in_words(varied):.300}." if varied else ""
        raise UserError(f"{error}{which} Nothing was started.") from None
