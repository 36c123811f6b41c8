"""Checks a run, opens its environments, and trains it in this process."""

import contextlib
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

import torch
from gymnasium.envs.registration import EnvSpec

from rollcast.broker.monitoring.reports import stored_status
from rollcast.broker.storage import opening
from rollcast.launch.callbacks import EvaluationRelay
from rollcast.launch.display import Display
from rollcast.launch.in_process import environments, isolation
from rollcast.launch.in_process.broker import LocalBroker
from rollcast.launch.in_process.driver import Driver
from rollcast.launch.in_process.env_digests import is_library
from rollcast.launch.in_process.env_objects import EnvObject
from rollcast.launch.in_process.environments import Environments
from rollcast.launch.in_process.interrupts import Interrupts
from rollcast.launch.placement import ASKED_FOR, Placement
from rollcast.launch.preparation import has_nothing_to_do, prepare
from rollcast.learners.device import choose_device, torch_tuned
from rollcast.reporting import summary
from rollcast.settings import Request
from rollcast.shared.code.importing import require_main_guard
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory


def launch_in_process(
    request: Request,
    placement: Placement,
    display: Display,
    given: EnvObject | None = None,
    relay: EvaluationRelay | None = None,
) -> Path:
    """Returns the run directory. Whatever users' code raises is raised as it is."""
    try:
        return _launch(request, placement, display, given, relay or EvaluationRelay())
    except SpaceMismatch as error:
        raise UserError(f"env.id: {error}") from None
    except (UserError, RuntimeError) as error:
        if (own := _wrapped_in(error)) is None:
            raise
    raise own


def _launch(
    request: Request,
    placement: Placement,
    display: Display,
    given: EnvObject | None,
    relay: EvaluationRelay,
) -> Path:
    require_main_guard()
    placement.check()
    request.require_env_file()
    opening.examine(request.directory)
    config, device = request.config(), choose_device(placement.devices[0])
    if not config.env_kind.has_factory:
        raise UserError(
            f"env.id: {config.env.id} games are reached over sockets, so they cannot train in "
            "process. Leave out --in-process."
        )
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(isolation.PrivateGenerators(config.seed))
        cleanup.enter_context(torch_tuned())
        if given:
            cleanup.enter_context(given.digests.ignoring_changes())
        envs = cleanup.enter_context(environments.opened(config, given))
        spec, _, streams = envs.description
        request = request.fitted(spec, streams, has_gpu=device.type == "cuda", can_batch=False)
        if not has_nothing_to_do(request, display, envs.description.code):
            prepare(request, envs.description, display, cleanup)
            if placement.in_process != ASKED_FOR:
                display.say(f"{placement.in_process}.")
            for note in _notes(request, envs):
                display.note(note)
            relay.follow(request.directory)
            _train(request.directory, envs, device, display, relay)
    if given and not given.path:
        form = f"module:{given.source.id}" if isinstance(given.source, EnvSpec) else "file.py:NAME"
        display.say(f"Those commands also need --env {form}, to make {given.name}.")
    return request.directory.path


def _train(
    directory: RunDirectory,
    envs: Environments,
    device: torch.device,
    display: Display,
    relay: EvaluationRelay,
) -> None:
    try:
        with (
            directory.locked(),
            isolation.logging_to(directory, display),
            display.showing(shares_terminal=True),
            Interrupts() as interrupts,
        ):
            with interrupts.allowed():  # a long log is slow to load
                broker = LocalBroker(directory, display)
            with broker:
                Driver(broker, envs, device, interrupts, relay).run()
    except (KeyboardInterrupt, SystemExit):
        display.say(summary.of_ending(stored_status(directory), directory))
        raise
    if broker.run.outcome == "finished":
        from rollcast.reporting import curve  # matplotlib is slow to import

        curve.draw(directory)
    display.say(summary.of_ending(stored_status(directory), directory))


def _notes(request: Request, envs: Environments) -> list[str]:
    """Where this placement does other than the config might suggest."""
    config, notes = request.config(), []
    copies = envs.training.size // envs.training.agents_per_env
    if "actors.count" in request.changes and config.actors.count != 1:
        notes.append("In process there is one actor, whatever actors.count is.")
    if copies < config.actors.envs:
        notes.append(f"actors.envs is {config.actors.envs}, but what was given holds {copies}.")
    if config.env.realtime:
        notes.append("In process, the environment is not stepped while the learner trains.")
    if config.eval.interval and not envs.evaluation and copies > 1:
        notes.append(
            "Evaluations have no environment of their own, so each waits until all the training "
            "episodes end at once, or until training is over."
        )
    return notes


def _wrapped_in(error: Exception) -> BaseException | None:
    """What users' code raised, if rollcast has made a message of it or a coroutine hid it."""
    own = error.__context__
    frames = list(traceback.walk_tb(error.__traceback__))
    if own is None or _is_users(frames[-1:]) or not _is_users(traceback.walk_tb(own.__traceback__)):
        return None
    if isinstance(error, UserError):
        own.add_note(str(error))
        return own
    return own if isinstance(own, StopIteration) else None


def _is_users(frames: Iterable[tuple[FrameType, int]]) -> bool:
    return not all(is_library(frame.f_globals.get("__name__", "")) for frame, _ in frames)
