"""What a learner is given, and what it gives back."""

from typing import Annotated

from pydantic import Field

from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.scaling import Scale
from rollcast.shared.records import Array, Count, FiniteArray, Name, Record, Tensors

MAX_METRIC = 1e38  # TensorBoard keeps float32

RewardScale = Annotated[float, Field(gt=0)] | None  # none while every reward has been 0

Metric = Annotated[float, Field(ge=-MAX_METRIC, le=MAX_METRIC)]

# By the name of a stacked image, each of its frames once. Observations then hold their indices.
Frames = dict[str, Array]

MAX_AHEAD = 2  # bundles that are handed out beyond what the slower part has finished


class Transitions(Record):
    """(s, a, r, s′, discount). In a bundle, every array starts with the axes [batch, sample]."""

    observation: dict[str, Array]
    action: Array
    reward: Array
    next_observation: dict[str, Array]
    discount: Array
    frames: Frames = {}


class Windows(Record):
    """What a policy with memory sees before each observation of a rollout."""

    observations: Array  # [window, step]: their indices
    window: Array  # for each observation that a step acted on or led to, the one that it is in
    step: Array  # and its place there


class Sequences(Record):
    """Steps in the order in which they arrived, with each observation once."""

    observation: dict[str, Array]
    before: Array  # for each step, the index of the observation that it acted on
    after: Array  # and of the one that followed
    action: Array
    reward: Array
    discount: Array
    log_pi: Array  # under the policy that acted
    successor: Array  # the index of its episode's next step, or -1 if that is not here
    windows: Windows | None = None
    frames: Frames = {}


class Bundle(Record):
    """Training data, drawn once for every part. An empty bundle only asks for a snapshot."""

    number: Count
    first_batch: Count  # how many batches came before it in the run
    batches: Count
    env_steps: Count = 0
    progress: float = 0.0  # of the run's schedules, up to 1
    cursor: Count = 0  # the rows before this one are never drawn again
    sequences: Sequences | None = None  # from the queue, as one batch
    transitions: Transitions | None = None  # from replay
    importance: Array | None = None  # weights that undo prioritised sampling
    corrections: Count = 0  # how many transitions at the end of each batch have a person's action
    probe: Transitions | None = None  # one batch, with all the rewards that followed each step
    scales: dict[str, Scale] = {}  # of the observation's arrays
    reward_scale: RewardScale = None  # as measured
    wants_snapshot: bool = False


class Outcome(Record):
    """What one part of the algorithm returns after learning from one bundle."""

    updates: Count = Field(le=1 << 20)
    skipped: Count = Field(default=0, le=1 << 20)  # updates
    metrics: dict[Name, Metric] = Field(default={}, max_length=128)  # of the last update
    weights: Tensors  # for the other part, if another learner trains that
    artefact: Artefact | None = None  # for actors, from the last part
    errors: FiniteArray | None = None  # for prioritised replay, from the critic part
    snapshot: Tensors | None = None  # all that a successor needs, optimiser included
    reward_scale: RewardScale = None  # that the snapshot has learnt under


class Snapshot(Record):
    """A part's whole state after a bundle."""

    bundle: Count
    tensors: Tensors
    reward_scale: RewardScale = None  # that it has learnt under
