import pytest

from rollcast.emulators.browser import fields

KNOWN = ("done", "truncated", "infos")


@pytest.mark.parametrize(
    "extra",
    [
        {"episode": {"number": 1}, "time": {"dt": 1}, "zone": {"x": 1}, "drone": True},
        {"roles": ["scout"], "info": {"fps": 60}, "timeout": 30, "truncated": 0},
        {"done": True, "isDone": True},
    ],
)
def test_a_games_own_fields_are_let_through(extra):
    fields.refuse_misnamed(extra, KNOWN)
    assert fields.ending(extra, is_done=False) is None


@pytest.mark.parametrize(
    "extra",
    [{"TimeLimit.truncated": True}, {"trunc": 1}, {"dones": {"p": True}}, {"outcome": "win"}],
)
def test_an_ending_under_another_name_is_refused(extra):
    with pytest.raises(fields.BadReply, match=f"{next(iter(extra))} would be ignored"):
        fields.refuse_misnamed(extra, KNOWN)
