"""Updates a run's identity when it is continued, perhaps with other code or more steps."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from rollcast.broker.validation import game_for
from rollcast.shared.code import fingerprint
from rollcast.shared.code.fingerprint import Fingerprint
from rollcast.shared.config.algo_settings import OnPolicySettings
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.schedule import Schedule
from rollcast.shared.storage.log_end import read_ledger
from rollcast.shared.storage.run_directory import Identity, RunDirectory

_AFRESH = "the best policy is judged afresh"


@dataclass
class Continuation:
    identity: Identity
    notes: list[str] = field(default_factory=list)  # for the user

    def take_environment(self, found: Fingerprint, *, accepts_change: bool) -> bool:
        """Whether the environment has changed. That raises UserError, unless it is accepted."""
        identity = self.identity
        if changed := fingerprint.changes(identity.fingerprint, found):
            if not accepts_change:
                raise UserError(
                    f"This is not the environment that the run was trained on: there is a change "
                    f"in {changed}. Undo it, or start a new run with another --run-dir. To go on "
                    "with the old steps in replay, add --accept-env-change to `train` or `broker`."
                )
            if fingerprint.OWN_CODE in found:  # or the modules that it has dropped would linger
                identity.fingerprint = fingerprint.without_code(identity.fingerprint)
            identity.revision += 1
            self.notes.append(
                f"Going on after a change in {changed}. Replay keeps the old steps, and {_AFRESH}."
            )
        identity.fingerprint = identity.fingerprint | found
        return bool(changed)


def continuation(
    directory: RunDirectory,
    config: Config,
    spec: Spec | None,
    code: Fingerprint | None = None,
    *,
    accepts_change: bool = False,
    given: Iterable[str] = (),
) -> Continuation:
    """Writes nothing. `code` is None if this process has not seen the environment."""
    identity, game = directory.identity_under(config, spec), game_for(directory, config)
    identity.given = sorted({*identity.given, *(key for key in given if "algo" in key.split("."))})
    found = fingerprint.of_settings(config, game) | (code or {})
    identity.files = _files_of_origin(directory, config) | identity.files
    earlier_files = dict(identity.files)
    identity.files |= fingerprint.of_named_files(config, game)
    continued = Continuation(identity)
    if not (directory.holds_run and directory.has_begun()):
        # Whose fingerprint wins over actors'.
        is_checked = code is None and directory.has_launcher
        identity.fingerprint = identity.fingerprint | found if is_checked else found
        identity.schedule = Schedule(steps=config.steps)
        return continued

    file = config.algo.name.rpartition(":")[0]
    if file in earlier_files and earlier_files[file] != identity.files[file]:
        continued.notes.append(f"{file} has been edited. It goes on from the old weights.")
    earlier = directory.written_config()
    identity.fingerprint = identity.fingerprint or fingerprint.of_settings(earlier, None)
    if continued.take_environment(found, accepts_change=accepts_change):
        if code is None:  # the first actor will tell
            identity.fingerprint = fingerprint.without_code(identity.fingerprint)
    elif _evaluation_terms(earlier) != _evaluation_terms(config):
        identity.revision += 1
        continued.notes.append(f"Evaluations have changed, so {_AFRESH}.")

    schedule = identity.schedule or Schedule(steps=earlier.steps)
    stride = config.algo.rollout_steps if isinstance(config.algo, OnPolicySettings) else 0
    now = read_ledger(directory.replay).env_steps
    identity.schedule = schedule.stretched(config.steps, now, stride)
    if identity.schedule != schedule:
        continued.notes += _of_schedules(config, identity.schedule)
    return continued


def _files_of_origin(directory: RunDirectory, config: Config) -> Fingerprint:
    """A run that starts from a policy runs that policy's encoder."""
    is_starting = config.init.policy and not (directory.holds_run and directory.has_begun())
    origin = RunDirectory(config.init.policy)
    return origin.identity().files if is_starting and origin.holds_run else {}


def _evaluation_terms(config: Config) -> object:
    """What, besides the environment, makes two evaluations' returns comparable."""
    stage = config.curriculum.names[config.eval_stage] if config.curriculum.stages else ""
    players = {
        side: own._replace(name=own.name.rpartition("/")[2])  # a script may have moved
        for side, own in config.opponents_by_stage[config.eval_stage].items()
    }
    return stage, players, config.eval.max_episode_steps, config.calf.is_on


def _of_schedules(config: Config, schedule: Schedule) -> list[str]:
    return [
        f"{config.algo_title}'s {what} goes on from where it was, {1 - schedule.start:.1%} of its "
        f"setting, and falls to 0 at step {schedule.steps:,}. "
        f"For the full one, add --set algo.{key}=constant."
        for what, key in (("learning rate", "lr_schedule"), ("clip range", "clip_schedule"))
        if getattr(config.algo, key, None) == "linear"
    ]
