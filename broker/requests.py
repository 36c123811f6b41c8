"""What the broker does for each request of a member."""

from collections.abc import Callable
from functools import partial

from rollcast.broker.feed import Feed
from rollcast.broker.membership import Member
from rollcast.broker.run import Run
from rollcast.broker.storage import frames
from rollcast.shared import wire
from rollcast.shared.errors import Malformed
from rollcast.shared.records import halves_of

# Tried again after every event, until it returns an answer.
Later = Callable[[], wire.Message | None]


def answer(
    run: Run, member: Member, request: wire.Message, now: float
) -> wire.Message | Later | None:
    """Raises Malformed for a request that makes no sense in this run."""
    match request:
        case wire.Heartbeat():
            if request.log:
                run.history.log(member.name, request.log)
            if request.laps:
                member.timesheet.add(request.laps)
            member.heartbeat = request.model_copy(update={"log": [], "laps": None})
            member.lag = max(0, run.ledger.weights_version - request.weights_version)
            return None

        case wire.Push():
            if member.hello.spec is None:
                raise Malformed("an actor says Hello with its spec before it pushes")
            if run.outcome:
                return None  # the log is closed, and the pulse says so
            run.append(member, request.chunk, now)
            return wire.Done()

        case wire.FetchPolicies():
            newer = {
                name: artefact
                for name, artefact in run.published().items()
                if artefact.version != request.have.get(name, 0)
            }
            return wire.Policies(artefacts=newer)

        case wire.AskEvaluation():
            return partial(_evaluation, run, member)

        case wire.Scores():
            run.score(member, request.episodes, now)
            return wire.Done()

        case wire.FetchGame():
            if run.game is None:
                raise Malformed("this is not an Android run")
            return wire.Game(profile=run.game)

        case wire.AskDevices():
            return _devices(run, member, request, now)

        case wire.SaveFrame():
            if request.device not in run.leases.devices or request.png.nbytes > frames.MAX_BYTES:
                raise Malformed("the frame is too large, or is of no device of this run")
            frames.save_frame(
                run.directory.frames, request.device, request.why, request.png.tobytes()
            )
            return wire.Done()

        case wire.AskStart():
            return partial(_start, run, member)

        case wire.FetchBundle():
            return partial(_bundle, _feed(run, request.policy), request.number)

        case wire.FetchWeights():
            return partial(_weights, _feed(run, request.policy), request)

        case wire.Report():
            _feed(run, request.policy)
            if run.members.holder(request.half) is not member:
                raise Malformed(f"{member.name} does not hold the {request.half}")
            if run.outcome:
                return None
            run.learn(request.policy, request.half, request.bundle, request.outcome)
            return wire.Done()

        case wire.AskSnapshot():
            awaited = {feed: feed.request_snapshot() for feed in run.feeds.values()}
            return partial(_snapshot_taken, member, awaited)

    raise Malformed(f"{type(request).__name__} is not a member's request")


def _feed(run: Run, policy: str) -> Feed:
    if policy not in run.feeds:
        raise Malformed(f"the run has no policy called {policy!r}")
    return run.feeds[policy]


def _devices(run: Run, member: Member, request: wire.AskDevices, now: float) -> wire.Devices:
    if member.hello.spec is None:
        raise Malformed("a member says Hello with its spec before it asks for devices")
    actors = [each for each in run.members if each.role == "actor" and each.hello.spec]
    borrowers = [each for each in run.members if each in run.evaluations.at_work]
    names = run.leases.renew(member, request.held, actors, borrowers, now)
    parked = {name: why for name in names if (why := run.leases.devices[name].parked)}
    return wire.Devices(names=names, parked=parked, digest=run.game_digest)


def _evaluation(run: Run, evaluator: Member) -> wire.Policies | None:
    artefacts = run.evaluation_for(evaluator)
    return wire.Policies(artefacts=artefacts) if artefacts else None


def _start(run: Run, learner: Member) -> wire.Start | None:
    if run.store.spec is None:
        return None
    positions = {
        name: {
            half: wire.Position(
                next_bundle=feed.next_bundle(half),
                snapshot=feed.snapshots.get(half),
                initial=feed.initial,
            )
            for half in halves_of(learner.role)
        }
        for name, feed in run.feeds.items()
    }
    return wire.Start(spec=run.store.spec, positions=positions)


def _bundle(feed: Feed, number: int) -> wire.Delivery | None:
    return wire.Delivery(bundle=feed.bundles[number]) if number in feed.bundles else None


def _weights(feed: Feed, request: wire.FetchWeights) -> wire.Weights | None:
    version, tensors = feed.weights.get(request.half, (0, {}))
    return wire.Weights(version=version, tensors=tensors) if version > request.newer_than else None


def _snapshot_taken(learner: Member, awaited: dict[Feed, int]) -> wire.Done | None:
    halves = halves_of(learner.role)
    is_taken = all(feed.next_bundle(half) > n for feed, n in awaited.items() for half in halves)
    return wire.Done() if is_taken else None
