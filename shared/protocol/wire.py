"""Every message that travels between the broker and its peers.

Peers ask, and the broker answers under the same `id`, at once or when the answer exists. Membership
lasts as long as the connection: no message is lost within it, and a peer that reconnects says Hello
again.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from rollcast.shared.android_profiles.files import GameFiles
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config.android import MAX_DEVICES
from rollcast.shared.config.schema import MAX_ACTORS
from rollcast.shared.data.artefact import Artefact
from rollcast.shared.data.bundle import Bundle, Outcome, Snapshot
from rollcast.shared.data.rows import Chunk, Episode
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import Malformed, require_known_format
from rollcast.shared.protocol import codec
from rollcast.shared.protocol.codec import Frame
from rollcast.shared.protocol.events import Event
from rollcast.shared.protocol.league import Matchup, Past, Result, StageWeights
from rollcast.shared.protocol.previews import (
    MAX_PREVIEWED_ENVS,
    MAX_SUBSCRIPTIONS,
    EnvCommand,
    Share,
    Subscription,
    Tile,
)
from rollcast.shared.protocol.status import DeviceStatus, State, Status
from rollcast.shared.protocol.tagged import Tagged
from rollcast.shared.records import (
    Array,
    Count,
    Name,
    PartName,
    Record,
    first_problem,
    stored_as,
)
from rollcast.shared.telemetry.meter import MetricSample
from rollcast.shared.telemetry.stopwatch import Durations, TimingProfile

VERSION = 1
UNASKED = 0  # the id of a message that asks for no answer, or answers no question

BEAT_SECONDS = 0.5
SILENCE_SECONDS = 6.0  # after which either side takes the other for gone

MAX_LOG_LINES = 100
MAX_EVENTS = 50  # in a heartbeat
MAX_TEXT = 8192
Text = Annotated[str, Field(max_length=MAX_TEXT)]
Versions = dict[Name, Count]  # of the policies that a peer has


class Message(Tagged):
    """Its tag is its `type` on the wire."""


# Any member


class Hello(Message, tag="Hello"):
    """Join the run. Answered by Welcome. An actor says it again once it knows its spec."""

    role: Literal["actor", "evaluator", "critic", "policy", "both"]
    session: Name  # random, and new each time the process starts
    host: Name
    pid: Count
    name: Name | None = None
    device: Name | None = None
    run_id: Name | None = None  # of the run that this process has been part of
    spec: Spec | None = None
    code: Fingerprint = {}  # of its environment, with the spec
    policy: Name | None = None  # a learner's, if it is not to serve all that have no other


class Welcome(Message, tag="Welcome"):
    run_id: Name
    name: Name
    ordinal: Count  # how many of this role have started before, which sets its random stream
    config: dict[str, Any]
    files: Fingerprint = {}  # of the code that the config names by path


class Heartbeat(Message, tag="Heartbeat"):
    """Sent every beat, unanswered."""

    weights_version: Count = 0
    metrics: list[MetricSample] = Field(default=[], max_length=1024)
    durations: Annotated[Durations | None, stored_as("laps")] = None
    log: list[Text] = Field(default=[], max_length=MAX_LOG_LINES)
    env_indices: Annotated[list[Count], stored_as("places")] = Field(
        default=[], max_length=MAX_PREVIEWED_ENVS
    )  # that an actor can show
    events: list[Event] = Field(default=[], max_length=MAX_EVENTS)
    tabs: Count = 0  # that are connected to an actor
    hung_seconds: Count = 0  # for which an actor's simulator has not answered, if that is unusual


class Pulse(Message, tag="Pulse"):
    """The broker's heartbeat."""

    state: State
    reason: Text | None = None
    collecting: bool = True  # tells real-time actors, which ask for no credit, to hold still
    subscriptions: Annotated[
        list[Subscription], stored_as("wishes")
    ] = []  # that concern this member
    commands: Annotated[list[EnvCommand], stored_as("orders")] = []
    picture_share: Share = 0  # of a core, which it may spend on previews


class Goodbye(Message, tag="Goodbye"):
    """Leave the run. Answered by Done."""


class Done(Message, tag="Done"):
    """The answer to a request that has nothing else to say."""


class Refused(Message, tag="Refused"):
    """The answer to any request that the broker will not carry out."""

    why: Literal[
        "stranger",  # say Hello first
        "taken",  # another learner holds that part
        "mismatch",  # another run, spec or wire version
        "forbidden",  # not with this key or role
        "malformed",
    ]
    detail: Text


# Actors and evaluators


class AskCredit(Message, tag="AskCredit"):
    """Give up unused credit, and wait in turn for more. Answered by Credit."""

    have: Versions | None = None  # if given, newer policies come with the credit


class Credit(Message, tag="Credit"):
    steps: Count
    artefacts: dict[Name, Artefact] = {}


class Push(Message, tag="Push"):
    """Answered by Done once the chunk is in the log, however often it is sent.

    With `have`, the answer is the next Credit instead, which is for 0 steps if none is due yet.
    """

    chunk: Chunk
    have: Versions | None = None


class FetchPolicies(Message, tag="FetchPolicies"):
    """Answered at once, by those Policies whose versions are not the ones given."""

    have: Versions = {}


class Policies(Message, tag="Policies"):
    artefacts: dict[Name, Artefact]


class AskLeague(Message, tag="AskLeague"):
    """Answered at once by League."""

    wants_past: bool = False


class LeagueReply(Message, tag="League"):
    stage_weights: Annotated[StageWeights, stored_as("course")]
    past: Past | None = None  # drawn from those that are kept


class AskEvaluation(Message, tag="AskEvaluation"):
    """Answered by Policies when an evaluation is due."""


class Scores(Message, tag="Scores"):
    """The episodes of the evaluation last handed out. Answered by Done."""

    episodes: list[Episode]
    results: list[Result] = []
    matchups: list[Matchup] = Field(default=[], max_length=128)
    crashes: Count = 0  # episodes that the environment cut short, which are not among those


class FetchGame(Message, tag="FetchGame"):
    """Answered by Game."""


class GameReply(Message, tag="Game"):
    profile: GameFiles


class AskDevices(Message, tag="AskDevices"):
    """Renews the leases on these, and gives up any other. Answered at once by Devices."""

    held: list[DeviceStatus] = Field(default=[], max_length=MAX_DEVICES)


class Devices(Message, tag="Devices"):
    """Those that the member is to hold from now on."""

    names: list[Name]
    parked: dict[Name, Text] = {}  # why, for those of them that are
    digest: str  # of the profile, which a restarted broker may have read anew


class SaveFrame(Message, tag="SaveFrame"):
    """A frame for a person to look at. Answered by Done."""

    device: Name
    why: Name
    png: Array


class Show(Message, tag="Show"):
    """Previews for the current subscriptions. Answered by Done."""

    tiles: list[Tile] = Field(max_length=MAX_SUBSCRIPTIONS)


class SaveDemonstration(Message, tag="SaveDemonstration"):
    """An episode that a person has played. Answered by Done."""

    device: Name
    npz: Array


# Learners


class AskStart(Message, tag="AskStart"):
    """Answered by Start once the broker knows the spec."""


class Position(Record):
    """Where a part of the algorithm resumes."""

    next_bundle: Count
    snapshot: Snapshot | None
    initial: Artefact | None = None  # the earlier policy that the run starts from


class Start(Message, tag="Start"):
    spec: Spec
    positions: dict[Name, dict[PartName, Position]]


class FetchBundle(Message, tag="FetchBundle"):
    """Answered by Delivery once that bundle has been sampled."""

    policy: Name
    number: Count


class Delivery(Message, tag="Delivery"):
    bundle: Bundle


class Report(Message, tag="Report"):
    """Answered by Done."""

    policy: Name
    part: Annotated[PartName, stored_as("half")]
    bundle: Count
    outcome: Outcome


class FetchWeights(Message, tag="FetchWeights"):
    """Answered by Weights once that part has some that are newer."""

    policy: Name
    part: Annotated[PartName, stored_as("half")]
    newer_than: Count


class Weights(Message, tag="Weights"):
    version: Count
    tensors: dict[str, Array]  # which the broker has found finite


class AskSnapshot(Message, tag="AskSnapshot"):
    """From a learner about to leave. Answered by Done once its latest work is safe."""


class Fail(Message, tag="Fail"):
    """End the run as failed. Answered by Done. Operators may send it too."""

    reason: Text


# Operators, who need not join


class AskStatus(Message, tag="AskStatus"):
    """Answered by StatusReport."""


class Control(Message, tag="Control"):
    """Answered by StatusReport."""

    command: Literal["pause", "resume", "stop"]


class ScaleActors(Message, tag="Scale"):
    """Have the launcher run this many actors. Answered by Done."""

    actors: int = Field(ge=0, le=MAX_ACTORS)


class Watch(Message, tag="Watch"):
    """Renews this connection's subscriptions. Answered at once by Tiles."""

    subscriptions: Annotated[list[Subscription], stored_as("wishes")] = Field(
        default=[], max_length=MAX_SUBSCRIPTIONS
    )
    after: Count = 0  # the `serial` of the last answer


class Tiles(Message, tag="Tiles"):
    listed: list[Tile]  # every environment, with no detail
    shown: list[Tile]  # those subscribed to that are new since `after`
    serial: Count


class Command(Message, tag="Command"):
    """Passed on to whoever has the environment. Answered by Done."""

    command: Annotated[EnvCommand, stored_as("order")]


class StatusReport(Message, tag="StatusReport"):
    status: Status


class AskProfile(Message, tag="AskProfile"):
    """Answered by ProfileReport."""


class ResetProfile(Message, tag="ResetProfile"):
    """Answered by Done."""


class ProfileReport(Message, tag="ProfileReport"):
    profile: TimingProfile


_TYPES = {kind.tag: kind for kind in Message.__subclasses__()}


def encode(message: Message, request_id: int = UNASKED) -> list[Frame]:
    return codec.encode([VERSION, request_id, *message.tagged()])


class Unreadable(Malformed):
    """A message that cannot be used, with the id under which to say so."""

    def __init__(self, problem: str, request_id: int) -> None:
        super().__init__(problem)
        self.request_id = request_id


def decode(frames: Sequence[Frame]) -> tuple[int, Message]:
    """A message and its id. Raises Malformed, or UserError if its version is too new."""
    header = codec.decode(frames)
    if not isinstance(header, list) or not header:
        raise Malformed("the header is not [version, id, type, body]")
    require_known_format("A wire message", header[0], VERSION)
    if len(header) != 4 or type(header[1]) is not int:
        raise Malformed("the header is not [version, id, type, body]")
    _, request_id, kind, body = header
    if not isinstance(kind, str) or kind not in _TYPES:
        raise Unreadable(f"the unknown type {kind!r:.70}", request_id)
    try:
        return request_id, _TYPES[kind].model_validate(body)
    except ValidationError as error:
        raise Unreadable(f"{kind}.{first_problem(error)}", request_id) from None
