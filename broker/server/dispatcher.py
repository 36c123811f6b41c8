"""Between the socket and the run: adds members, routes requests, and sends what is due."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from rollcast.broker.monitoring.reports import profile_of, reset_profile, status_of
from rollcast.broker.monitoring.trend import Trend
from rollcast.broker.run import Run
from rollcast.broker.server import handlers, permissions
from rollcast.broker.server.membership import MAX_MEMBERS, Member
from rollcast.broker.server.router import Peer
from rollcast.shared.config.schema import Config
from rollcast.shared.errors import Malformed, UserError
from rollcast.shared.protocol import codec, wire
from rollcast.shared.protocol.previews import EnvCommand
from rollcast.shared.protocol.status import Status
from rollcast.shared.records import parts_of, printable
from rollcast.shared.telemetry.events import event
from rollcast.shared.telemetry.logs import Throttle
from rollcast.shared.telemetry.stopwatch import Phase

log = logging.getLogger(__name__)

Send = Callable[[bytes, wire.Message, int], bool]

_PHASES: dict[type, Phase] = {wire.Push: "store_chunk", wire.Report: "store_report"}
_WITHHELD = "(withheld from this role)"  # long enough for the config to pass its own checks


class Dispatcher:
    def __init__(self, run: Run, send: Send) -> None:
        self._run = run
        self._send = send
        # A member has at most one waiting request of each type for each policy.
        self._waiting: dict[tuple[Member, type, str], tuple[int, handlers.Later]] = {}
        self._credit_requests: dict[Member, tuple[int, wire.Versions | None]] = {}
        self._pushers: list[Member] = []  # that have asked for credit with a chunk, in this burst
        self._has_pushes = False  # that are logged, and have had no other effect yet
        self._trend = Trend()
        self._warnings = Throttle(log)
        self._announced = (run.outcome, run.is_collecting)
        self.is_handing_over = False  # to a broker that will be started in this one's place

    def receive(self, peer: Peer, frames: Sequence[codec.Frame], now: float) -> None:
        """After the last of the messages that are waiting, call `finish_pushes`."""
        member = self._run.members.at(peer.route)
        if member:
            member.last_heard = now
        request_id = wire.UNASKED
        try:
            request_id, request = wire.decode(frames)
            if not isinstance(request, wire.Push | wire.Heartbeat):  # neither reads replay
                self.finish_pushes(now)
                member = self._run.members.at(peer.route)  # unless a failed send has removed it
            self._run.meter.stopwatch.enter(_PHASES.get(type(request), "answer"))
            refused = permissions.refusal(request, peer.key, member.role if member else None)
            reply = refused or self._answer(peer, member, request_id, request, now)
        except Malformed as error:
            request_id = getattr(error, "request_id", request_id)
            reply = wire.Refused(why="malformed", detail=printable(str(error), 500))
        except UserError as error:
            reply = wire.Refused(why="mismatch", detail=printable(str(error), 2000))

        if isinstance(reply, wire.Refused) and reply.why not in ("stranger", "taken"):
            self.reject(
                f"a message from {member.name if member else 'outside'}: {reply.detail}", now
            )
        if reply:
            self._reply(peer.route, reply, request_id)
        if not self._has_pushes:
            self.advance(now)

    def finish_pushes(self, now: float) -> None:
        """Chunks that came together go into replay together, for about the cost of one.

        Credit goes out first, so that actors step while replay is filled and sampled.
        """
        if not self._has_pushes:
            return
        self._has_pushes = False
        self._run.meter.stopwatch.enter("store_chunk")
        self._grant_credit(now)
        self._run.insert_pending()
        self.advance(now)
        pushers, self._pushers = self._pushers, []
        for actor in pushers:
            if actor in self._credit_requests:  # its acknowledgement must not wait
                self._run.credit.remove(actor)
                self._give_credit(actor, 0)
        if not self._run.outcome:  # now, so that the next chunk does not wait for the disk
            self._run.write_ahead_log.rotate_if_full()

    def reject(self, what: str, now: float) -> None:
        self._run.ledger.tally.rejected += 1
        self._warnings.warn(f"Rejected {what}", now)

    def advance(self, now: float) -> None:
        run = self._run
        run.advance(now)
        for key, (request_id, later) in list(self._waiting.items()):
            if key in self._waiting and (reply := later()):
                del self._waiting[key]
                self._reply(key[0].route, reply, request_id)
        self._grant_credit(now)
        if self._announced != (run.outcome, run.is_collecting):
            self._announced = (run.outcome, run.is_collecting)
            self.pulse(list(run.members))

    def beat(self, now: float) -> None:
        for member in self._run.members.silent(now):
            self._remove(member, "has gone silent", is_lost=True)
        self._run.preview_relay.forget(now)
        self.pulse(list(self._run.members))
        self._trend.mark(self._run, now)
        self.advance(now)

    def pulse(self, members: list[Member], commands: Sequence[EnvCommand] = ()) -> None:
        """Send these members a heartbeat. A send that fails reveals a member that has died."""
        run = self._run
        state = "waiting" if self.is_handing_over and run.outcome == "stopped" else run.state
        pulse = wire.Pulse(
            state=state, reason=run.reason, collecting=run.is_collecting, commands=list(commands)
        )
        tasks = run.preview_relay.tasks()
        for member in members:
            pulse.subscriptions, pulse.picture_share = tasks.get(member, ([], 0))
            self._reply(member.route, pulse, wire.UNASKED)

    def status(self) -> Status:
        if self._run.outcome != "failed":  # it may be the disk that has failed
            self._run.write_ahead_log.record_tally()
        return status_of(self._run, self._trend)

    def _answer(
        self, peer: Peer, member: Member | None, request_id: int, request: wire.Message, now: float
    ) -> wire.Message | None:
        match request:
            case wire.Push():
                assert member
                return self._take_chunk(member, request_id, request, now)
            case wire.Hello():
                return self._greet(peer, member, request, now)
            case wire.AskStatus():
                return wire.StatusReport(status=self.status())
            case wire.FetchPolicies():
                return wire.Policies(artefacts=self._run.published(unless=request.have))
            case wire.Control():
                self._obey(request, now)
                return wire.StatusReport(status=self.status())
            case wire.Watch():
                return self._watch(peer, request, now)
            case wire.Command():
                self._pass_on(request.command)
                return wire.Done()
            case wire.ScaleActors():
                self._scale(request.actors)
                return wire.Done()
            case wire.AskProfile():
                return wire.ProfileReport(profile=profile_of(self._run))
            case wire.ResetProfile():
                reset_profile(self._run)
                return wire.Done()
            case wire.Fail():
                self._run.fail(printable(request.reason, wire.MAX_TEXT))
                return wire.Done()

        assert member, "permissions let only members get this far"
        if isinstance(request, wire.Goodbye):
            self._remove(member, "has left")
            return wire.Done()
        if isinstance(request, wire.AskCredit):
            self._queue_for_credit(member, request_id, request.have)
            return None
        reply = handlers.answer(self._run, member, request, now)
        if callable(reply):
            self._waiting[member, type(request), getattr(request, "policy", "")] = request_id, reply
            return None
        return reply

    def _take_chunk(
        self, actor: Member, request_id: int, push: wire.Push, now: float
    ) -> wire.Done | None:
        if actor.hello.spec is None:
            raise Malformed("an actor says Hello with its spec before it pushes")
        if self._run.outcome:
            return None  # the log is closed, and the pulse says so
        self._has_pushes = True
        self._run.log_chunk(actor, push.chunk, now)
        if push.have is None:
            return wire.Done()
        self._queue_for_credit(actor, request_id, push.have)
        self._pushers.append(actor)
        return None

    def _queue_for_credit(self, actor: Member, request_id: int, have: wire.Versions | None) -> None:
        self._run.credit.enqueue(actor)
        self._credit_requests[actor] = request_id, have

    def _grant_credit(self, now: float) -> None:
        for actor, steps in self._run.grants(now):
            self._give_credit(actor, steps)

    def _give_credit(self, actor: Member, steps: int) -> None:
        request_id, have = self._credit_requests.pop(actor)
        newer = self._run.published(unless=have) if steps and have is not None else {}
        self._reply(actor.route, wire.Credit(steps=steps, artefacts=newer), request_id)

    def _obey(self, control: wire.Control, now: float) -> None:
        if control.command == "stop":
            self._run.stop(now)
        elif (pauses := control.command == "pause") != self._run.ledger.tally.paused:
            log.info("Told to %s.", control.command, extra=event("paused" if pauses else "resumed"))
            self._run.ledger.tally.paused = pauses

    def _watch(self, peer: Peer, watch: wire.Watch, now: float) -> wire.Tiles:
        preview_relay = self._run.preview_relay
        if changed := preview_relay.watch(peer.route, watch.subscriptions, now):
            self.pulse(changed)
        shown = preview_relay.shown(watch.subscriptions, watch.after)
        return wire.Tiles(listed=preview_relay.listed(), shown=shown, serial=preview_relay.serial)

    def _pass_on(self, command: EnvCommand) -> None:
        owner = self._run.preview_relay.owners().get(command.id)
        if command.is_restart:
            if owner is None:
                raise UserError(f"no actor has an environment called {command.id!r} just now")
            what = "the game on " if command.verb == "restart_game" else ""
            log.info("Told to restart %s%s.", what, command.id, extra=event("restart"))
        if owner:
            self.pulse([owner], [command])

    def _scale(self, actors: int) -> None:
        if not self._run.directory.has_launcher:
            raise UserError(
                "`rollcast train` did not start this run. Add or remove actors the way that "
                "they were started: by hand, with systemctl, or with `docker compose up --scale`."
            )
        log.info("Told to have %d actors.", actors, extra=event("changed"))
        self._run.wanted_actors = actors

    def _greet(
        self, peer: Peer, member: Member | None, hello: wire.Hello, now: float
    ) -> wire.Message:
        run = self._run
        if hello.run_id not in (None, run.identity.run_id):
            raise UserError(
                "This process belongs to a different run. Start a new one to join this."
            )
        if member and _identity(member.hello) != _identity(hello):
            raise Malformed("one connection cannot join twice")
        if refused := handlers.unknown_policy(run, hello):
            return refused
        if member is None and (obstacle := self._make_way(hello)):
            return wire.Refused(why="taken", detail=obstacle)
        if hello.spec:
            terms = run.config, run.identity.revision
            run.declare(hello.spec, hello.code)
            if (run.config, run.identity.revision) != terms:  # members are told only as they join
                for each in run.members:
                    self._remove(each, "must join again, since the run has changed")
                return wire.Refused(why="stranger", detail="the config has changed")
        member = member or self._add_member(peer, hello, now)
        member.hello = hello
        return wire.Welcome(
            run_id=run.identity.run_id,
            name=member.name,
            ordinal=member.ordinal,
            config=_config_for(hello, run.config),
            files=run.identity.files,
        )

    def _make_way(self, hello: wire.Hello) -> str | None:
        """Remove dead members that conflict with a new one, and say why it still cannot join."""
        members = self._run.members
        for other in members.in_the_way_of(hello):
            if other.hello.session == hello.session:
                self._remove(other, "is reconnecting")
            else:
                self.pulse([other])
        for part, holder in members.rivals_of(hello).items():
            return (
                f"the {part} already has a learner (pid {holder.hello.pid} on "
                f"{holder.hello.host}). Stop that one first."
            )
        return f"the run has {MAX_MEMBERS} members" if len(members) >= MAX_MEMBERS else None

    def _add_member(self, peer: Peer, hello: wire.Hello, now: float) -> Member:
        run = self._run
        ordinal = run.ledger.tally.starts.get(hello.role, 0)
        if hello.run_id is None and not run.outcome:
            run.ledger.tally.count_start(hello.role, run.members.count(hello.role))
            # So that no later process is given the same random stream.
            run.write_ahead_log.record_tally()
        member = run.members.add(peer.route, hello, ordinal, now)
        log.info("%s has joined from %s, pid %d.", member.name, hello.host, hello.pid)
        self._reshare(hello)
        return member

    def _reshare(self, hello: wire.Hello) -> None:
        """Have the general learner rejoin when a learner for one policy has joined or left."""
        for part in parts_of(hello.role) if hello.policy in self._run.feeds else ():
            if general := self._run.members.holder(part, None):
                self._remove(general, "must join again, to be given its policies anew")

    def _reply(self, route: bytes, message: wire.Message, request_id: int) -> None:
        if not self._send(route, message, request_id) and (member := self._run.members.at(route)):
            self._remove(member, "is gone", is_lost=True)

    def _remove(self, member: Member, why: str, *, is_lost: bool = False) -> None:
        if self._run.members.at(member.route) is not member:  # it has gone with another
            return
        # One that has had no heartbeat heard was still joining, and is trying again.
        is_news = is_lost and member.heartbeat.metrics and not self._run.outcome
        log.info("%s %s.", member.name, why, extra=event("lost") if is_news else None)
        self._run.members.remove(member)
        self._run.credit.remove(member)
        self._run.scorekeeper.take_back(member)
        self._run.leases.release(member)
        self._credit_requests.pop(member, None)
        self._waiting = {key: wait for key, wait in self._waiting.items() if key[0] is not member}
        self._reshare(member.hello)


def _config_for(hello: wire.Hello, config: Config) -> dict[str, Any]:
    """Only an actor listens for tabs, so only it is told their token."""
    table = config.model_dump()
    if config.browser.token and hello.role != "actor":
        table["browser"]["token"] = _WITHHELD
    return table


def _identity(hello: wire.Hello) -> object:
    return hello.role, hello.session, hello.policy
