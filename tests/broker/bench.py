"""A run on a clock that the tests set."""

from pathlib import Path

from rollcast.broker.run import Run
from rollcast.shared.config.layers import resolve
from rollcast.shared.protocol import wire
from rollcast.shared.records import PARTS
from rollcast.shared.storage.run_directory import RunDirectory
from tests import samples


class Bench:
    """A run, with the members' part played by hand."""

    def __init__(self, folder, **changes):
        self.folder, self.now = Path(folder), 0.0
        self.run = None
        self.restart(**changes)

    def restart(self, **changes):
        """As after SIGKILL: only what is on disk is left."""
        if self.run:
            self.run.write_ahead_log.close()
        base = {"steps": 1_000, "algo.batch_size": 4, "eval.interval": 0}
        base |= {} if changes.get("algo.name") == "ppo" else {"algo.warmup_steps": 10}
        config = resolve(base, {"replay.capacity": 5_000}, changes)
        self.run = Run(RunDirectory(self.folder), config, self.now, changes)
        self.run.declare(samples.SPEC)
        self.feed = self.run.feeds["default"]

    def member(self, role, session="s"):
        hello = wire.Hello(role=role, session=session, host="h", pid=1)
        return self.run.members.add(f"{role}{session}".encode(), hello, 0, self.now)

    def push(self, sequence, steps=10, session="s", version=None):
        rows = samples.stream(sequence + 1000 * ord(session), range(steps + 1), 2, version=version)
        actor = self.run.members.at(f"actor{session}".encode()) or self.member("actor", session)
        self.run.append(actor, samples.chunk(sequence, rows), self.now)
        self.run.advance(self.now)

    def learn(self, part):
        self.run.advance(self.now)
        bundle = self.feed.bundles.get(self.feed.next_bundle(part))
        if bundle:
            self.run.learn("default", part, bundle.number, samples.outcome(part, bundle), self.now)
        return bundle

    def learn_all(self):
        while any([self.learn(part) for part in PARTS]):  # noqa: C419 (both parts, each time)
            pass
        self.run.advance(self.now)

    @property
    def updates(self):
        return [each.updates for each in self.run.ledger.counts("default").progress.values()]
