"""The child process that holds an actor's environments.

Users' code runs only here, so that the actor can kill it when it hangs and survive a crash.
"""

import bdb
import contextlib
import faulthandler
import os
import signal
import socket
import sys
import time
import traceback
from collections.abc import Sequence

from rollcast.emulators.adapters.base import EnvBatch
from rollcast.emulators.adapters.pettingzoo_parallel import GameList
from rollcast.emulators.opening import fingerprint_of, open_batch
from rollcast.emulators.pool import Picture
from rollcast.emulators.rendering import Frames, as_rgb
from rollcast.emulators.simulator import no_terminal
from rollcast.emulators.simulator.messages import (
    LENGTH,
    Message,
    Open,
    Opened,
    Previews,
    Raised,
    Render,
    RenderPreview,
    RenderText,
    Reset,
    Restart,
    Step,
    Stepped,
    Text,
    pack,
    unpack,
)
from rollcast.emulators.simulator.resources import Resources
from rollcast.emulators.simulator.watchdog import INTERRUPT, Notice
from rollcast.shared import seeds
from rollcast.shared.code import user_code
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.errors import UserError
from rollcast.shared.process import global_generators
from rollcast.shared.process.lifecycle import die_with_parent
from rollcast.shared.process.signals import END_SIGNALS
from rollcast.shared.telemetry.terminal import guard_streams

# A render() that waits holds up steps too. A busy machine's own delays must not count in full.
_WAITING_WEIGHT = 0.35
_DEFAULT_FPS = 30


class Simulator:
    def __init__(self, watchdog: socket.socket) -> None:
        self._watchdog = watchdog
        self._resources = Resources()
        self._batch: EnvBatch | None = None

    def answer(self, request: Message) -> Message:
        try:
            return self._carry_out(request)
        except UserError as error:
            return Raised(summary=_text(str(error)), is_mistake=True)
        except bdb.BdbQuit:  # pdb.set_trace() has found no input
            return Raised(summary=no_terminal.ADVICE, is_mistake=True)
        except SpaceMismatch as error:
            return Raised(summary=_text(f"env.id: {error}"), is_mistake=True)
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            summary = f"raised {type(error).__name__}: {error} ({where.filename}:{where.lineno})"
            return Raised(summary=_text(summary), trace=_text(traceback.format_exc()[-4000:]))

    def close(self) -> None:
        signal.signal(INTERRUPT, lambda *_: None)
        self._watchdog.send(Notice.CLOSING.value)
        try:
            self._resources.close()
        finally:
            self._watchdog.send(Notice.CLOSED.value)

    def _open(self, request: Open) -> Opened:
        def keep(lock: int) -> None:
            socket.send_fds(self._watchdog, [Notice.KEEP.value], [lock])

        self._resources = Resources(request.member, keep)
        global_generators.seed(seeds.derive(request.seed, "opening"))
        user_code.expect(request.files)
        before = set(sys.modules)
        batch = self._batch = open_batch(
            request.config,
            request.count,
            renders=request.renders,
            shares_generator=request.shares_generator,
            resources=self._resources,
        )
        return Opened(
            spec=batch.spec,
            size=batch.size,
            agents_per_env=batch.agents_per_env,
            pid=os.getpid(),
            code=fingerprint_of(request.config, sys.modules.keys() - before),
        )

    def _carry_out(self, request: Message) -> Message:
        if isinstance(request, Open):
            return self._open(request)
        assert self._batch, "it is opened first"
        if isinstance(request, Render):
            [frame], metadata = _render(self._batch, [0])
            return Picture(
                pixels=as_rgb(frame), per_second=metadata.get("render_fps") or _DEFAULT_FPS
            )
        if isinstance(request, RenderText):
            return Text(text=self._batch.render_text() if isinstance(self._batch, GameList) else "")
        if isinstance(request, RenderPreview):
            return _render_previews(self._batch, request)
        if isinstance(request, Restart):
            return Stepped.of(self._batch.restart(request.env_indices, request.stage_weights))
        if isinstance(request, Reset):
            if request.seed is not None:
                global_generators.seed(request.seed)
            return Stepped.of(self._batch.reset(request.seed, request.stage_weights))
        assert isinstance(request, Step)
        return Stepped.of(self._batch.step(request.moves, request.stage_weights))


def _render(batch: EnvBatch, env_indices: Sequence[int]) -> Frames:
    with contextlib.suppress(NotImplementedError):  # as Gymnasium's own `render` raises
        frames, metadata = batch.render(env_indices)
        if all(frame is not None for frame in frames):
            return frames, metadata
    raise UserError(
        'It draws no picture. To see it, give it a render() and list "rgb_array" in its '
        "render_modes."
    )


def _render_previews(batch: EnvBatch, request: RenderPreview) -> Previews:
    from rollcast.emulators.thumbnails import encoded  # most runs are never looked at

    cpu_before, started = time.process_time(), time.monotonic()
    env_indices, details = zip(*request.envs, strict=True)
    frames, _ = _render(batch, env_indices)
    pictures = list(map(encoded, map(as_rgb, frames), details))
    waiting = _WAITING_WEIGHT * (time.monotonic() - started)
    return Previews(pictures=pictures, cost=max(time.process_time() - cpu_before, waiting))


def _text(text: str) -> str:
    return text[:4000].encode(errors="replace").decode()


def main(owner_descriptor: int, watchdog_descriptor: int) -> None:
    die_with_parent(signal.SIGKILL)
    del sys.argv[1:]  # they are nothing to a user's parse_args()
    # A service manager may signal a whole unit. The owner decides when this process is done.
    for number in END_SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.signal(INTERRUPT, signal.default_int_handler)
    faulthandler.enable()
    guard_streams()
    no_terminal.refuse_interaction()
    if sys.platform == "linux" and not os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"}:
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # or pygame's search prints errors
    owner, watchdog = (
        socket.socket(fileno=owner_descriptor),
        socket.socket(fileno=watchdog_descriptor),
    )
    owner.set_inheritable(False)
    watchdog.set_inheritable(False)
    with (
        contextlib.closing(Simulator(watchdog)) as simulator,
        contextlib.suppress(ConnectionError, KeyboardInterrupt),  # the owner left during a step
        owner,
        owner.makefile("rb") as requests,
    ):
        while header := requests.read(LENGTH.size):
            request = unpack(requests.read(*LENGTH.unpack(header)))
            owner.sendall(pack(simulator.answer(request)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
