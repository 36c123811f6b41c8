"""Texts that would take a parser hours or gigabytes, and ordinary ones that look like them."""

from pathlib import Path

import pytest

from rollcast.shared.config import layers
from rollcast.shared.config.files import parse_table
from rollcast.shared.errors import UserError

DEEP, MANY, LONG, BIG = "nested 32 deep", "200,000 values", "1,048,576 characters", "300 digits"
DOTS = ".a" * 200_000


def doubling(form, first="{x: 1}"):
    lines = [f"    a{n}: &a{n} " + form.replace("@", f"*a{n - 1}") for n in range(1, 40)]
    return "\n".join(["env:", "  kwargs:", f"    a0: &a0 {first}", *lines])


HOSTILE = {
    "merge keys": ("yaml", doubling("{<<: [@, @]}"), MANY),
    "aliases": ("yaml", doubling("[@, @]"), MANY),
    "aliases as keys": ("yaml", doubling("{[@, @]: 1}", "[1]"), MANY),
    "aliases of a text": ("yaml", doubling("[@, @]", "x" * 9_000), LONG),
    "a merge of itself": ("yaml", "env: &a {<<: *a}", DEEP),
    "flow nesting": ("yaml", "a: " + "[" * 500_000, DEEP),
    "block nesting": ("yaml", "- " * 500_000, DEEP),
    "base 60": ("yaml", "%YAML 1.1\n---\nsteps: 1" + ":1" * 9_000, BIG),
    "tagged base 60": ("yaml", '%YAML 1.1\n---\nsteps: !!int "1' + ":1" * 9_000 + '"', BIG),
    "a huge key": ("yaml", "? 0x" + "f" * 9_000 + "\n: 1", BIG),
    "a wrong tag": ("yaml", "steps: !!bool many", "not valid YAML"),
    "a dotted key": ("toml", f"a{DOTS} = 1", DEEP),
    "an unfinished key": ("toml", f"a{DOTS}", DEEP),
    "quoted parts": ("toml", "a" + """ . "#" . '='""" * 50_000 + " = 1", DEEP),
    "a header": ("toml", f"[a{DOTS}]", DEEP),
    "an inline table": ("toml", f'a = ["""\n"""", {{a{DOTS} = 1}}]', DEEP),
    "arrays": ("toml", "a = " + "[" * 500_000, DEEP),
    "unclosed quotes": ("toml", 'a = "' + '\\"' * 200_000, "Unterminated"),
    "decimal": ("toml", "steps = " + "9" * 500_000, BIG),
    "hexadecimal": ("toml", "steps = 0x" + "f" * 500_000, BIG),
    "dots in a name": ("json", f'{{"env.kwargs{DOTS}": 1}}', DEEP),
    "a long name": ("json", '{"policies": {"' + "p" * 500_000 + '": {}}}', "500 characters"),
    "a long setting": ("json", '{"android.restart_command": "' + "x" * 10**6 + '"}', "10,000"),
    "too much to store": ("json", f'{{"env.kwargs.a": [[[[[{[0] * 60_000}]]]]]}}', "its path"),
}


def load(kind, text):
    return layers.resolve(layers.flatten(parse_table(text.encode(), Path(f"c.{kind}"))))


@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_file_is_refused_with_the_limit(case):
    kind, text, limit = HOSTILE[case]
    with pytest.raises(UserError, match=limit) as caught:
        load(kind, text)
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize(
    ("assignment", "limit"),
    [
        (f"env.kwargs{DOTS}=1", DEEP),
        (f"env.kwargs.a={{a{DOTS} = 1}}", DEEP),
        (f"steps=1\na{DOTS} = 1", DEEP),
        ("env.kwargs.a=" + "[" * 9_000, DEEP),
        ("steps=0x" + "f" * 9_000, BIG),
    ],
    ids=range(5),
)
def test_so_is_an_assignment(assignment, limit):
    with pytest.raises(UserError, match=limit):
        layers.parse_assignment(assignment)


def test_ordinary_anchors_and_merge_keys_work():
    text = "env:\n  kwargs:\n    a: &a {x: 1, y: &y 2}\n    b: {<<: *a, x: 3, z: *y}"
    assert load("yaml", text).env.kwargs == {"a": {"x": 1, "y": 2}, "b": {"x": 3, "y": 2, "z": 2}}


def test_dots_in_comments_and_values_are_not_a_key():
    dots = "a" + ".a" * 99
    forms = ['"@"', "'@'", '"""\n@"""', "'''\n@'''", '"\\"@"']
    text = f"# {dots}\nenv.kwargs.a = [{', '.join(forms).replace('@', dots)}]"
    assert load("toml", text).env.kwargs == {"a": [dots] * 4 + [f'"{dots}']}
    assert layers.parse_assignment(f"env.kwargs.a={dots}") == {"env.kwargs.a": dots}
