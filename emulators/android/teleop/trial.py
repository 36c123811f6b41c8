"""One episode of random play, which shows whether training could learn from a profile."""

import random
from collections.abc import Callable

from rollcast.emulators.android.device.stream import DeviceError
from rollcast.emulators.android.game.game import Game
from rollcast.emulators.android.play.controls import DeviceControls
from rollcast.emulators.android.play.episode import CutShort, DeviceEpisode, Frozen
from rollcast.emulators.android.play.navigator import Navigator, NeedsPerson
from rollcast.emulators.info import end_reason_in
from rollcast.emulators.pool import StepType
from rollcast.shared.protocol.status import DeviceStatus

Progress = Callable[[float, int, str], None]  # the return, the steps and the action so far

_MANY_UNREAD = 0.1
_IF_IT_WAITS = 'If that was ordinary play, tick "The game waits for each move".'


def trial_episode(game: Game, controls: DeviceControls, on_step: Progress) -> str:
    """What came of it, in words. It goes back to play afterwards, as training would."""
    navigator = Navigator(controls, lambda: None)
    status, actions = DeviceStatus(name="trial"), list(game.profile.actions)
    total, rewarded, words = 0.0, 0, []
    try:
        episode = DeviceEpisode(game, controls, navigator.to_play(), status, lambda *_: None)
        step = episode.first
        while step.step_type < StepType.TERMINATED:
            episode.act(action := random.randrange(len(actions)))
            step = episode.next()
            total, rewarded = total + step.reward, rewarded + bool(step.reward)
            on_step(total, status.steps, actions[action])
        controls.let_go()
        words.append(
            f"The episode ended by {end_reason_in(step.info)}, with a return of {total:g}. "
            f"{rewarded} of its {status.steps} steps had a reward."
        )
        if not rewarded:
            words.append("With none, nothing can be learnt.")
        if status.unreliable_readings > _MANY_UNREAD * status.readings:
            share = status.unreliable_readings / status.readings
            words.append(f"{share:.0%} of its readings were unreliable: teach more frames.")
        navigator.to_play(is_ending=not episode.task_state.is_out_of_time)
        words.append("It found its way back to play.")
    except NeedsPerson as screen:
        words.append(f"It stopped at {screen}. Teach that screen, and say what it is for.")
        if screen.is_covered:
            words.append(_IF_IT_WAITS)
    except CutShort:
        words.append("Play gave way to a screen that is no ending. Say what that screen is for.")
    except DeviceError as error:
        words.append(
            f"It failed, as {error}. If it is stuck, give that screen the taps that leave it."
        )
        if isinstance(error, Frozen):
            words.append(_IF_IT_WAITS)
    finally:
        controls.device.release()
    return " ".join(words)
