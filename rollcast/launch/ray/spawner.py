"""Runs members as Ray tasks. Ray places and restarts them, and reports to the launcher."""

import asyncio
import signal
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, TaskCancelledError, WorkerCrashedError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rollcast.launch import fork_server
from rollcast.launch.ray.cluster import Cluster
from rollcast.launch.ray.task import Mailbox, News, RoleDied, run_role
from rollcast.launch.spawner import ACTOR_PARTING_SECONDS, Process
from rollcast.shared.errors import UserError
from rollcast.shared.transport import endpoints, keys

_PARTING_SECONDS = fork_server.GRACE_SECONDS + 1
_PLACEMENT_SECONDS = 30.0  # after which the user hears that a role has no place

_TASK: Any = ray.remote(run_role)
_MAILBOX: Any = ray.remote(Mailbox)


class RaySpawner:
    def __init__(self, cluster: Cluster, note: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._note = note
        here = NodeAffinitySchedulingStrategy(cluster.node_id, soft=False)
        self._mailbox = _MAILBOX.options(num_cpus=0, scheduling_strategy=here).remote()
        self._tasks: dict[str, tuple[Any, asyncio.Task[None]]] = {}
        self._dismissed: set[str] = set()
        self._processes: dict[str, Process] = {}
        self._unheard: dict[str, deque[News]] = defaultdict(deque)
        self._listener = asyncio.create_task(self._listen())

    def spawn(self, name: str, arguments: list[str], on_line: Callable[[str], None]) -> Process:
        """If Ray is already restarting that role, this only waits for the new process."""
        process = self._processes[name] = Process.of(arguments, on_line)
        if name not in self._tasks:
            self._submit(name, arguments)
        asyncio.get_running_loop().call_later(_PLACEMENT_SECONDS, self._check_placed, name, process)
        self._pass_on(name)
        return process

    def options_to_reach(self, endpoint: str, keys: Path | None) -> list[str]:
        """The keys travel with the task."""
        bound = endpoints.parse(self._cluster.placement.bind or endpoint)
        if endpoints.connectable(bound) != bound:  # it listens on every interface
            endpoint = f"tcp://{self._cluster.host}:{endpoint.rpartition(':')[2]}"
        return [f"--broker={endpoint}"]

    def signal(self, name: str, number: signal.Signals) -> None:
        if name not in self._tasks or name in self._dismissed:
            return
        self._dismissed.add(name)
        self._mailbox.dismiss.remote(name)
        # A task that has no node, or is stuck, will never hear of that.
        timeout = 0.0
        if (process := self._processes.get(name)) and process.pid and number == signal.SIGTERM:
            timeout = ACTOR_PARTING_SECONDS if process.has_environments else _PARTING_SECONDS
        reference, watcher = self._tasks[name]
        timer = asyncio.get_running_loop().call_later(
            timeout, partial(ray.cancel, reference, force=True)
        )
        watcher.add_done_callback(lambda _: timer.cancel())

    async def close(self) -> None:
        for name in self._tasks:
            self.signal(name, signal.SIGTERM)
        if watchers := [watcher for _, watcher in self._tasks.values()]:
            await asyncio.wait(watchers, timeout=ACTOR_PARTING_SECONDS + 2)
        for task in (self._listener, *watchers):
            task.cancel()
        ray.kill(self._mailbox)

    def _submit(self, name: str, arguments: list[str]) -> None:
        is_learner = arguments[0] == "learner"
        folder = self._cluster.placement.keys
        assert folder
        files = keys.needed_by("learner" if is_learner else "actor")
        # Only actors reserve a CPU, so that however many there are, a learner finds a place.
        reference = _TASK.options(
            name=f"rollcast {name}",
            max_retries=-1,
            retry_exceptions=[RoleDied],
            num_cpus=0 if is_learner or "--evaluate" in arguments else 1,
            num_gpus=self._cluster.learner_gpus if is_learner else 0,
            scheduling_strategy="DEFAULT" if is_learner else "SPREAD",
        ).remote(
            name, arguments, {each: (folder / each).read_bytes() for each in files}, self._mailbox
        )
        self._tasks[name] = reference, asyncio.create_task(self._watch(name, reference))

    async def _watch(self, name: str, reference: Any) -> None:
        try:
            await reference
            last = News(name, code=0, is_last=True)
        except (TaskCancelledError, WorkerCrashedError):
            last = News(name, code=-signal.SIGKILL, is_last=True)
        except RayError as error:
            cause = str(error).strip().splitlines()[-1]
            line = f"Error: Ray cannot run {name}: {cause}. Install this rollcast on every node."
            last = News(name, lines=[line], code=UserError.exit_code, is_last=True)
        await self._mailbox.post.remote(last)  # behind all that the task itself has said

    async def _listen(self) -> None:
        while True:
            news: News = await self._mailbox.collect.remote()
            self._unheard[news.name].append(news)
            self._pass_on(news.name)

    def _pass_on(self, name: str) -> None:
        """News of a restarted role is kept until the launcher has called `spawn` for it again."""
        unheard = self._unheard[name]
        while unheard and (process := self._processes.get(name)):
            # The last process was lost with its node.
            if unheard[0].started and process.pid:
                news = News(name, code=-signal.SIGKILL)
            else:
                news = unheard.popleft()
            if news.started:
                process.host, process.pid = news.started
            for line in news.lines:
                process.on_line(line)
            if news.is_last:
                del self._tasks[name]
                self._dismissed.discard(name)
            if news.code is not None:
                self._processes.pop(name).exit_code.set_result(news.code)

    def _check_placed(self, name: str, process: Process) -> None:
        if not (process.pid or process.exit_code.done()):
            self._note(f"{name} is waiting for room in the Ray cluster. An actor takes one CPU.")
