"""The role commands that make up a run."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from rollcast.launch.health import Health
from rollcast.launch.placement import Placement
from rollcast.launch.spawner import Process, Spawner
from rollcast.shared.config.schema import Config
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.transport import endpoints


@dataclass
class Job:
    name: str
    spawner: Spawner
    arguments: Callable[[], list[str]]
    health: Health = field(default_factory=Health)
    process: Process | None = None
    is_dismissed: bool = False


@dataclass
class Jobs:
    config: Config
    policies: list[str]  # that learn
    directory: RunDirectory
    placement: Placement
    for_broker: Spawner
    for_members: Spawner
    endpoint: str | None = None  # the broker's, once it has listened

    def broker(self) -> Job:
        return Job("broker", self.for_broker, self._broker_arguments)

    def members(self, actors: int) -> dict[str, list[str]]:
        """The start of each one's command, by its name."""
        commands = self._learners()
        if self.config.eval.interval and self.config.env_kind.evaluated_by == "evaluator":
            commands["evaluator"] = ["actor", "--evaluate"]
        names = (f"actor-{number}" for number in range(actors))
        return commands | {name: ["actor", f"--name={name}"] for name in names}

    def member(self, name: str, command: list[str]) -> Job:
        assert self.endpoint
        reach = self.for_members.options_to_reach(self.endpoint, self.placement.keys)
        return Job(name, self.for_members, lambda: [*command, *reach])

    @property
    def unused_devices(self) -> list[str]:
        return self.placement.devices[len(self._learners()) :]

    def _learners(self) -> dict[str, list[str]]:
        """Each part gets the next device. If that would leave some idle, each policy's parts do."""
        parts, devices = self.config.algorithm.parts, self.placement.devices
        commands: dict[str, list[str]] = {part: [part] for part in parts}
        if len(devices) > len(parts) and len(self.policies) > 1:
            commands = {
                f"{part}-{policy}": [part, f"--policy={policy}"]
                for policy, part in itertools.product(self.policies, parts)
            }
        dealt = zip(commands.items(), itertools.cycle(devices))
        return {name: ["learner", *own, f"--device={device}"] for (name, own), device in dealt}

    def _broker_arguments(self) -> list[str]:
        placement = self.placement
        bind = placement.bind and endpoints.parse(placement.bind)
        if bind and bind.endswith(":0") and self.endpoint:  # come back on the same port
            bind = bind.removesuffix("0") + self.endpoint.rpartition(":")[2]
        options = _options(
            run_dir=self.directory.path, bind=bind, http=placement.http, keys=placement.keys
        )
        return ["broker", *options]


def _options(**values: object) -> list[str]:
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value]
