import tomllib

import pytest

from rollcast.emulators.android.tools.toml_edit import with_key

LAYOUTS = [
    "[readouts.a] # mine\nregion = [1]\n[readouts.b]\nregion = [2]\n[play]\nperiod = 1\n",
    "[readouts.a] # mine\nregion = [1]\n[play]\nperiod = 1\n[readouts.b]\nregion = [2]\n",
    "readouts.a = { region = [1] } # mine\nreadouts.b = { region = [2] }\nplay.period = 1\n",
    "readouts.a.region = [1] # mine\nplay.period = 1\nreadouts.b.region = [2]\n",
    "readouts = { a = { region = [1] }, b.region = [2] } # mine\nplay = { period = 1 }\n",
]
A, B = {"region": [1]}, {"region": [2]}


@pytest.mark.parametrize("text", LAYOUTS)
@pytest.mark.parametrize(
    ("key", "value", "change"),
    [
        ("readouts.c.region", [3], {"readouts": {"a": A, "b": B, "c": {"region": [3]}}}),
        ("readouts.b.region", [3], {"readouts": {"a": A, "b": {"region": [3]}}}),
        ("readouts.b.screen", "s", {"readouts": {"a": A, "b": B | {"screen": "s"}}}),
        ("readouts.b", None, {"readouts": {"a": A}}),
        ("screens.menu", {}, {"screens": {"menu": {}}}),
        ("observation.region", None, {}),
    ],
)
def test_a_key_is_changed_in_any_layout_and_nothing_else_is(text, key, value, change):
    changed = with_key(text, key, value)
    assert tomllib.loads(changed) == tomllib.loads(text) | change
    assert "# mine" in changed
