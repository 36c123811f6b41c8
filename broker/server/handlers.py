"""What the broker does for each request of a member."""

import logging
from collections.abc import Callable
from functools import partial

from rollcast.broker.data.learner_feed import LearnerFeed
from rollcast.broker.run import Run
from rollcast.broker.server.membership import Member
from rollcast.shared import saved_frames
from rollcast.shared.data import demonstrations
from rollcast.shared.errors import Malformed
from rollcast.shared.protocol import wire
from rollcast.shared.storage.files import make_folder, write_atomically
from rollcast.shared.telemetry.events import event

log = logging.getLogger(__name__)

# Tried again after every event, until it returns an answer.
Later = Callable[[], wire.Message | None]


def answer(
    run: Run, member: Member, request: wire.Message, now: float
) -> wire.Message | Later | None:
    """Raises Malformed for a request that makes no sense in this run."""
    match request:
        case wire.Heartbeat():
            if request.log:
                run.csv_logs.log(member.name, request.log)
            for each in request.events:
                run.directory.events.append(each.model_copy(update={"source": member.name}))
            if request.durations:
                member.phase_timings.add(request.durations)
            member.heartbeat = request.model_copy(
                update={"log": [], "events": [], "durations": None}
            )
            held = run.parts_held_by(member)
            versions = [run.ledger.counts(name).weights_version for name in held]
            newest = max(versions, default=run.ledger.weights_version)
            member.lag = max(0, newest - request.weights_version)
            return None

        case wire.AskLeague():
            past = run.league.draw_past() if request.wants_past else None
            return wire.LeagueReply(stage_weights=run.league.stage_weights(), past=past)

        case wire.AskEvaluation():
            return partial(_evaluation, run, member)

        case wire.Scores():
            if request.crashes:
                log.info("An evaluation had %d episodes that crashed or hung.", request.crashes)
            run.record_evaluation(member, request, now)
            return wire.Done()

        case wire.FetchGame():
            if run.game is None:
                raise Malformed("this is not an Android run")
            return wire.GameReply(profile=run.game)

        case wire.AskDevices():
            return _devices(run, member, request, now)

        case wire.SaveFrame():
            if (
                request.device not in run.leases.devices
                or request.png.nbytes > saved_frames.MAX_BYTES
            ):
                raise Malformed("the frame is too large, or is of no device of this run")
            saved_frames.save_frame(
                run.directory.frames, request.device, request.why, request.png.tobytes()
            )
            if readout := saved_frames.unreadable_in(request.why):
                log.info(
                    "%s: its %s could not be read. See frames/unreadable.",
                    *(request.device, readout),
                    extra=event("unreadable"),
                )
            return wire.Done()

        case wire.Show():
            run.preview_relay.store(member, request.tiles)
            return wire.Done()

        case wire.SaveDemonstration():
            if request.device not in run.leases.devices:
                raise Malformed("the demonstration is of no device of this run")
            path = next(demonstrations.free_paths(run.directory.demonstrations))
            make_folder(path.parent)
            write_atomically(path, request.npz.tobytes())
            log.info("Recorded %s on %s.", path, request.device, extra=event("recorded"))
            return wire.Done()

        case wire.AskStart():
            return partial(_start, run, member)

        case wire.FetchBundle():
            return partial(_bundle, _feed(run, request.policy), request.number)

        case wire.FetchWeights():
            return partial(_weights, _feed(run, request.policy), request)

        case wire.Report():
            _feed(run, request.policy)
            if run.members.holder(request.part, request.policy) is not member:
                raise Malformed(f"{member.name} does not hold the {request.part}")
            if run.outcome:
                return None
            run.learn(request.policy, request.part, request.bundle, request.outcome, now)
            return wire.Done()

        case wire.AskSnapshot():
            awaited = {
                name: run.feeds[name].request_snapshot() for name in run.parts_held_by(member)
            }
            return partial(_snapshot_taken, run, member, awaited)

    raise Malformed(f"{request.tag} is not a member's request")


def unknown_policy(run: Run, hello: wire.Hello) -> wire.Refused | None:
    if hello.policy is None or not run.feeds or hello.policy in run.feeds:
        return None
    detail = f"--policy: the run trains no {hello.policy!r}. It has {', '.join(run.feeds)}."
    return wire.Refused(why="mismatch", detail=detail)


def _feed(run: Run, policy: str) -> LearnerFeed:
    if policy not in run.feeds:
        raise Malformed(f"the run has no policy called {policy!r}")
    return run.feeds[policy]


def _devices(run: Run, member: Member, request: wire.AskDevices, now: float) -> wire.Devices:
    if member.hello.spec is None:
        raise Malformed("a member says Hello with its spec before it asks for devices")
    actors = [each for each in run.members if each.role == "actor" and each.hello.spec]
    borrowers = [each for each in run.members if each in run.scorekeeper.at_work]
    names = run.leases.renew(member, request.held, actors, borrowers, now, run.preview_relay.taken)
    parked = {name: why for name in names if (why := run.leases.devices[name].parked)}
    return wire.Devices(names=names, parked=parked, digest=run.game_digest)


def _evaluation(run: Run, evaluator: Member) -> wire.Policies | None:
    artefacts = run.evaluation_for(evaluator)
    return None if artefacts is None else wire.Policies(artefacts=artefacts)


def _start(run: Run, learner: Member) -> wire.Message | None:
    if run.store.spec is None:
        return None
    positions = {
        name: {
            part: wire.Position(
                next_bundle=run.feeds[name].next_bundle(part),
                snapshot=run.feeds[name].snapshots.get(part),
                initial=run.feeds[name].initial,
            )
            for part in parts
        }
        for name, parts in run.parts_held_by(learner).items()
    }
    refused = unknown_policy(run, learner.hello)
    return refused or wire.Start(spec=run.store.spec, positions=positions)


def _bundle(feed: LearnerFeed, number: int) -> wire.Delivery | None:
    return wire.Delivery(bundle=feed.bundles[number]) if number in feed.bundles else None


def _weights(feed: LearnerFeed, request: wire.FetchWeights) -> wire.Weights | None:
    version, tensors = feed.weights.get(request.part, (0, {}))
    if version <= request.newer_than:
        return None
    return wire.Weights(version=version, tensors=tensors)


def _snapshot_taken(run: Run, learner: Member, awaited: dict[str, int]) -> wire.Done | None:
    is_taken = all(
        run.feeds[name].next_bundle(part) > awaited.get(name, 0)
        for name, parts in run.parts_held_by(learner).items()
        for part in parts
    )
    return wire.Done() if is_taken else None
