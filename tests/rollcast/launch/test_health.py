from rollcast.launch.health import FROZEN_SECONDS, STARTING_SECONDS, Health
from rollcast.shared.protocol.events import Event

AT_WORK = Event(time=0, kind="progress", source="role", text="")


def test_restarts_back_off_and_then_give_up():
    health = Health()
    assert [health.died(-9) for _ in range(6)] == [0.2, 0.4, 0.8, 1.6, 3.2, None]


def test_a_role_that_makes_progress_between_deaths_is_never_given_up_on():
    health = Health()
    for _ in range(100):
        health.started(0)
        health.reported(AT_WORK)
        assert health.died(-9) == 0.1


def test_errors_of_its_own_are_retried_longer_once_a_role_has_worked():
    never, once = Health(), Health()
    assert [never.died(1) for _ in range(2)] == [0.2, None]
    once.reported(AT_WORK)
    once.started(0)
    assert [once.died(1) for _ in range(2)] == [0.2, 0.4]


def test_a_role_is_frozen_if_it_never_appears_or_could_have_been_seen_and_was_not():
    health = Health()
    assert not health.is_frozen(FROZEN_SECONDS + 1)
    assert health.is_frozen(STARTING_SECONDS + 1)
    health.seen(now=0)
    assert health.is_frozen(FROZEN_SECONDS + 1)
    health.excuse(FROZEN_SECONDS)
    assert not health.is_frozen(FROZEN_SECONDS + 1)


def test_the_cause_of_death_is_the_last_error_with_all_its_lines():
    health = Health()
    health.said("2026-01-01 10:00:01 ERROR A user's print, which only looks like one.")
    assert health.last_words(1).startswith("It exited with code 1.")
    health.reported(Event(time=0, kind="error", source="role", text="Crashed.\nKeyError"))
    assert health.last_words(1) == "Crashed.\nKeyError"
    assert "SIGKILL" in health.last_words(-9)
