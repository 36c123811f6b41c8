"""Chooses the policies that a user takes away from a run."""

import contextlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from rollcast.shared.config.algorithms import is_same_structure
from rollcast.shared.config.schema import Config
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.spec import DEFAULT_POLICY
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory

T = TypeVar("T")


@dataclass(frozen=True)
class Selection:
    checkpoint: Literal["best", "latest", "initial", "evaluated"]
    artefacts: dict[str, Artefact]
    env_steps: int

    def __str__(self) -> str:
        return self.in_words()

    def in_words(self, manner: str = "") -> str:
        """`manner` is a word such as bare."""
        when = f", from step {self.env_steps:,}" if self.env_steps else ""
        return " ".join(filter(None, ("the", manner, self.checkpoint, f"policy{when}")))


def select(directory: RunDirectory, which: str | int | None = None) -> Selection:
    """By default the best, or the latest where none has been evaluated. A number is a step."""
    word = str("auto" if which is None else which).strip().lower()
    if word in ("auto", "best", "latest"):
        found = _best_or_latest(directory, word)
    else:
        found = _evaluated(directory, _step_in(word))
    with_code_of(directory.config(), found.artefacts)
    return found


def _step_in(word: str) -> float:
    """Steps are printed with commas, and may be typed so."""
    with contextlib.suppress(ValueError):
        if 0 <= (step := float(word.replace(",", ""))) < math.inf:
            return step
    raise UserError(f"The checkpoint is 'latest', 'best' or a step, not {word!r:.80}.")


def _evaluated(directory: RunDirectory, step: float) -> Selection:
    """An evaluation begins a little after its round step, so the nearest one is meant."""
    pool = directory.checkpoints.evaluated
    kept = pool.steps()
    nearest = min(kept, key=lambda each: abs(each - step), default=None)
    is_near = nearest is not None and abs(nearest - step) <= directory.config().eval.interval / 2
    if nearest is not None and is_near and (past := pool.load(nearest)):
        return Selection("evaluated", past.policies, past.env_steps)
    others = ", ".join(str(each) for each in kept if not (is_near and each == nearest))
    have = f"It has those of steps {others}." if others else "Use 'latest' or 'best'."
    raise UserError(f"{directory.path} has kept no policy from step {step:,.0f}. {have}")


def _best_or_latest(directory: RunDirectory, which: str) -> Selection:
    best = {} if which == "latest" else directory.checkpoints.best().policies
    if which == "best" and not best:
        raise UserError(
            f"{directory.path} has no best policy: none has been evaluated, or "
            f"{directory.checkpoints.best_path} is missing or damaged. Use the latest checkpoint."
        )
    config = directory.config()
    lacks_critic = config.calf.is_on and not all(each.artefact.critic for each in best.values())
    # An earlier release kept a best from before a shield, and each rival's from a different time.
    is_unfit = lacks_critic or len({each.evaluation.env_steps for each in best.values()}) > 1
    if not best or (is_unfit and which != "best"):
        return _latest(directory)
    artefacts = {name: each.artefact for name, each in best.items()}
    spec = directory.identity().spec
    if spec and spec.policies.keys() - best.keys():  # some were never evaluated
        artefacts = _latest(directory).artefacts | artefacts
    return Selection("best", artefacts, max(e.evaluation.env_steps for e in best.values()))


def with_code_of(config: Config, artefacts: dict[str, Artefact]) -> None:
    """A user's encoder or head is looked for where the config now has it: it may have moved."""
    for name, artefact in artefacts.items():
        architecture = artefact.architecture
        if ":" in (encoder := config.of(name).algo.encoder):
            architecture.encoder = encoder
        head = config.algorithm.heads.get(architecture.spec.action.kind)
        if head and is_same_structure(head, architecture.head):
            architecture.head = head


def _latest(directory: RunDirectory) -> Selection:
    if latest := directory.latest_checkpoint():
        artefacts = {name: each.artefact for name, each in latest.policies.items()}
        return Selection("latest", artefacts, latest.env_steps)
    if initial := directory.checkpoints.initial():
        return Selection("initial", initial, 0)
    raise UserError(f"{directory.path} has no checkpoint yet. Let it train past the warm-up.")


def named(policies: Mapping[str, T], name: str) -> T:
    """`default` also stands for a run's only policy, whatever its name."""
    if name == DEFAULT_POLICY and len(policies) == 1:
        return next(iter(policies.values()))
    if name not in policies:
        raise UserError(f"The run has no policy called {name!r}. It has {', '.join(policies)}.")
    return policies[name]
