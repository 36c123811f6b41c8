"""What every placement does before it trains: check the run, store its config, and say so."""

import contextlib

from rollcast.broker.continuation import continuation
from rollcast.broker.monitoring.reports import stored_status
from rollcast.broker.storage import opening, repairs
from rollcast.broker.validation import game_for, validate_config
from rollcast.emulators.simulator.pool import Description
from rollcast.launch.display import Display
from rollcast.reporting import summary
from rollcast.settings import Request
from rollcast.shared.code import fingerprint
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config.algo_settings import OffPolicySettings
from rollcast.shared.config.algorithms import is_path
from rollcast.shared.config.defaults.fitting import in_words
from rollcast.shared.config.layers import differences
from rollcast.shared.errors import RunFailed
from rollcast.shared.storage.run_directory import RunDirectory
from rollcast.shared.storage.selection import select


def has_nothing_to_do(request: Request, display: Display, code: Fingerprint | None = None) -> bool:
    """Whether the run has already finished with these settings. If so, print its summary."""
    config, directory = request.config(), request.directory
    contents = opening.examine(directory)
    if not directory.holds_run or directory.live_broker():
        return False
    if not config == directory.config() == directory.written_config():
        return False
    found = fingerprint.of_settings(config, game_for(directory, config)) | (code or {})
    if fingerprint.changes(directory.identity().fingerprint, found):
        return False
    status = stored_status(directory)
    is_done = status.state == "finished" and (status.stop_rule or status.env_steps >= config.steps)
    # Only a broker's own last word shows that no update was still owed.
    if not (is_done and directory.last_status()) or any(repairs.needed(directory, contents)):
        return False
    directory.hide_token()
    if is_path(config.algo.name):
        display.note(
            f"This run had finished already. If you have edited {config.algo_title}, give another "
            "--run-dir to train it afresh."
        )
    display.say(summary.of_ending(status, directory))
    return True


def prepare(
    request: Request, environment: Description, display: Display, cleanup: contextlib.ExitStack
) -> None:
    """The run directory has a launcher from now until `cleanup` closes."""
    config, directory = request.config(), request.directory
    spec, code, _ = environment
    continued = continuation(
        directory, config, spec, code, accepts_change=request.accepts_change, given=request.given
    )
    validate_config(directory, config, spec)
    if config.init.policy and not directory.has_begun():
        taken = select(RunDirectory(config.init.policy), config.init.checkpoint)
        continued.notes.append(f"Starting from {taken}, of {config.init.policy}.")
    opening.require_writable(directory)
    with directory.locked():
        try:
            cleanup.enter_context(directory.supervised())
            changed = differences(directory.written_config(), config) if directory.holds_run else []
            directory.commit(config, continued.identity)
        except OSError as error:
            raise RunFailed(f"Cannot write in {directory.path}: {error.strerror}.") from None
    steps = stored_status(directory).env_steps
    start = f"Continuing from step {steps:,} with" if steps else "Training"
    display.say(f"{start} {config.algo_title} on {config.env_kind.title}, in {directory.path}")
    if request.chosen:
        display.say(in_words(config, request.chosen))
    if instructions := config.env_kind.instructions:
        display.say(instructions)
    if changed:
        display.note(f"Changed {', '.join(changed)}.")
    if request.has_filed_steps and "steps" not in request.changes:
        display.note(
            f"Keeping the run's {config.steps:,} steps, which are more than the file's. "
            "Only --steps lowers them."
        )
    for note in continued.notes:
        display.note(note)
    if isinstance(config.algo, OffPolicySettings):
        needed, what = config.algo.warmup_steps, "algo.warmup_steps"
    else:
        needed, what = config.algo.rollout_steps // 2 - 1, "half of algo.rollout_steps"
    if config.steps <= needed:
        display.note(f"Nothing will be learnt: steps ({config.steps:,}) is within {what}.")
    elif config.steps <= config.init.hold_steps and (
        config.init.policy or directory.checkpoints.initial()
    ):
        display.note(
            f"The policy will not change: steps ({config.steps:,}) is within init.hold_steps."
        )
