import json
from pathlib import Path

import numpy as np
import pytest

from rollcast.shared.config import layers
from rollcast.shared.config.files import MAX_BYTES, read_table
from rollcast.shared.errors import UserError

FILES = {
    "toml": '# réglage à moi\nsteps = 1e6\n[algo]\nname = "SAC"\npolicy_lr = 1e-4\n',
    "yaml": "# réglage à moi\nsteps: 1e6\nalgo:\n  name: SAC\n  policy_lr: 1e-4\nreplay:\n",
    "json": '{"steps": 1e6,\n "algo": {"name": "SAC", "policy_lr": 1e-4},\n "env.id": "é"}\n',
}


def load(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return layers.resolve(layers.flatten(read_table(path)))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("kind", FILES)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, kind, encoding, newline):
    data = FILES[kind].replace("\n", newline).encode(encoding)
    config = load(tmp_path / f"mon réglage.{kind.upper()}", data)
    assert (config.steps, config.algo.name, config.algo.policy_lr) == (1_000_000, "sac", 0.0001)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_accents_in_a_value_survive(tmp_path, encoding):
    config = load(tmp_path / "c.toml", '[env]\nid = "données/été.py:make"\n'.encode(encoding))
    assert config.env.id == "données/été.py:make"


@pytest.mark.parametrize(
    "encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252"]
)
@pytest.mark.parametrize("kind", FILES)
def test_any_other_encoding_is_refused_by_naming_utf8(tmp_path, kind, encoding):
    with pytest.raises(UserError, match=rf"c\.{kind} is not UTF-8.*Save it as UTF-8"):
        load(tmp_path / f"c.{kind}", FILES[kind].encode(encoding))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.toml", "[algo]\ngamma = 0.9\ngamma = 0.8\n"),
        ("c.toml", "[algo]\ngamma = 0.9\ngamma = 0.8"),
        ("c.yaml", "algo:\n  gamma: 0.9\n  gamma: 0.8\n"),
        ("c.yaml", "algo.gamma: 0.9\nalgo:\n  gamma: 0.8\n"),
        ("c.json", '{"algo": {"gamma": 0.9, "gamma": 0.8}}'),
    ],
)
def test_a_duplicate_key_is_named(tmp_path, name, text):
    with pytest.raises(UserError, match=r"(?i)(duplicate key|cannot overwrite).*gamma"):
        load(tmp_path / name, text)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("algo.gama=0.9", "algo.gama. Did you mean algo.gamma?"),
        ("gamma=0.9", "Did you mean algo.gamma?"),
        ("replya.capacity=5", "Did you mean replay.capacity?"),
        ("env=Pendulum-v1", "such as env.id"),
        ("steps=many", "steps cannot be 'many'"),
        ("steps=true", "steps cannot be True"),
        ("steps=1.5", "steps cannot be 1.5"),
        ("steps=0", "greater than or equal to 1"),
        ("algo.gamma=1.5", "less than or equal to 1"),
        ("algo.gamma=nan", "algo.gamma cannot be nan"),
        ("algo.hidden=64", "such as [1, 2]"),
        ("algo.hidden=[64, 0]", "algo.hidden cannot be 0"),
        ("algo.name=a2c", "'sac', 'td3', 'ppo'"),
        ("algo.encoder=resnet", "file.py:Class"),
        ("algo.log_std_bounds=[2, -20]", "a lower and then a higher"),
        ("algo.temperature=0", "algo.tune_temperature = false"),
        ("replay.capacity=100", "algo.batch_size needs 256"),
        ("replay.capacity=500", "algo.warmup_steps needs 1000"),
        ("env.kwargs.when=2020-01-01", "env.kwargs cannot be"),
        ("env.kwargs.hard=False", "true or false"),
        ("env.kwargs.gravity=.5", "would reach the environment as text"),
        ("env.kwargs.size=(3, 4)", "would reach the environment as text"),
        pytest.param("demos.path=caf\udce9", "not UTF-8", id="a path in Latin-1"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_a_mistake_names_its_key_and_the_fix(assignment, message):
    with pytest.raises(UserError) as caught:
        layers.resolve(layers.parse_assignment(assignment))
    assert message in str(caught.value)


TOKEN = "8675309867530986"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.toml", f"[browser]\ntoken = {TOKEN}"),
        ("c.toml", f'[browser]\ntoken = "{TOKEN}'),
        ("c.toml", f'[browser]\ntoken = "{TOKEN}"\ntoken = "{TOKEN}"'),
        ("c.yaml", f"browser:\n  token: a{TOKEN}\n  token: b{TOKEN}"),
        ("c.yaml", f"browser:\n  token: *{TOKEN}"),
        ("c.yaml", f"browser: {{token: a{TOKEN}}}\nbrowser: {{}}"),
        ("c.json", f'{{"browser": {{"token": "{TOKEN}",}}}}'),
    ],
    ids=range(7),
)
def test_a_mistake_never_shows_the_token(tmp_path, name, text):
    with pytest.raises(UserError, match=r"token|browser") as caught:
        load(tmp_path / name, text)
    assert TOKEN not in str(caught.value)


def test_the_printed_config_hides_the_token_and_cannot_pass_for_one_with_it(lab):
    printed = lab.call("config", "browser-example", f"--set=browser.token=a{TOKEN}")
    assert TOKEN not in printed
    with pytest.raises(UserError, match=r"browser\.token .* Set the real one"):
        load(lab.folder / "c.json", printed)


def test_yes_and_no_are_taken_where_their_meaning_is_clear(tmp_path):
    config = load(tmp_path / "c.yaml", "env: {realtime: yes, kwargs: {a: 'no', b: no way, on: 1}}")
    assert (config.env.realtime, config.env.kwargs) == (True, {"a": "no", "b": "no way", "on": 1})


def test_python_values_among_the_kwargs_become_plain_data():
    kwargs = {"size": (3, np.int64(4)), "map": Path("a/b")}
    assert layers.resolve({"env.kwargs": kwargs}).env.kwargs == {"size": [3, 4], "map": "a/b"}


def test_assignments_are_toml_or_else_text():
    given = ["env.id=Hopper-v5", "algo.hidden=[8, 4]", "algo.gamma=.9", "env.kwargs.g=9.8"]
    config = layers.resolve({"env.kwargs": {"g": 1, "h": 2}}, *map(layers.parse_assignment, given))
    assert (config.env.id, config.algo.hidden, config.algo.gamma) == ("Hopper-v5", (8, 4), 0.9)
    assert config.env.kwargs == {"g": 9.8, "h": 2}


def test_the_printed_config_reads_back_the_same():
    config = layers.resolve({"env.kwargs": {"a.b": [1, None], "c": float("inf")}, "seed": 3})
    assert layers.resolve(layers.flatten(json.loads(config.model_dump_json()))) == config


@pytest.mark.parametrize(
    ("given", "count"),
    [
        ([{}], 2),
        ([{"env.realtime": True}], 1),
        ([{"env.realtime": "yes"}], 1),
        ([{"env.realtime": True}, {"env.realtime": False}], 2),
        ([{"actors.count": 3}, {"env.realtime": True}], 3),
        ([{"env.id": "android", "android.profile": "hcr2", "android.virtual": 2}], 2),
        ([{"env.id": "browser", "browser.observation": 1, "browser.actions.go": "flag"}], 1),
    ],
)
def test_a_real_time_environment_has_one_actor_by_default(given, count):
    assert layers.resolve(*given).actors.count == count


def test_every_key_has_a_line_of_help():
    assert [key for key, field in layers.KEYS.items() if not field.description] == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.toml", "#" * (MAX_BYTES + 1), "larger than"),
        ("c.yaml", "env: {kwargs: &a {b: *a}}", "nested"),
        ("c.yaml", "- 1", "keys and their values"),
        ("c.yaml", "steps: !!python/object/apply:os.getpid []", "line 1"),
        ("c.json", "[" * 100_000, "nested 32 deep"),
        ("c.yaml", "steps:\N{NO-BREAK SPACE}5\nseed: 1", "Line 1 has a no-break space"),
        ("c.yaml", "env:\n  kwargs: {hard: no}", "no, at line 2, would reach the environment as"),
        ("c.yaml", "env.kwargs.flags: [true, Off]", "Write true, false or null"),
        ("c.ini", "", r"\.toml"),
        ("c.toml", "", "is empty"),
        ("c.json", '{\n"steps": 5x\n}', "line 2.*steps"),
    ],
    ids=range(11),
)
def test_an_unusable_file_is_refused(tmp_path, name, text, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path / name, text)


def test_a_run_may_change_its_learning_rate_but_not_its_networks():
    stored = layers.resolve()
    layers.require_resumable(stored, layers.resolve({"algo.critic_lr": 0.1}))
    with pytest.raises(UserError, match=r"algo\.hidden .* \[128, 128\]"):
        layers.require_resumable(stored, layers.resolve({"algo.hidden": [64]}))


def test_a_run_may_move_its_encoders_file_but_not_take_another_class():
    stored = layers.resolve({"algo.encoder": "/old/nets.py:Lidar"})
    layers.require_resumable(stored, layers.resolve({"algo.encoder": "/new/nets.py:Lidar"}))
    with pytest.raises(UserError, match=r"algo\.encoder cannot change"):
        layers.require_resumable(stored, layers.resolve({"algo.encoder": "/old/nets.py:Radar"}))


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("c.toml", '[browser]\ntoken = "hunter2"\ntoken = "hunter2"', 3),
        ("c.toml", "[browser]\ntoken = hunter2\nport = 1\n", 2),
        ("c.yaml", "browser:\n  token: hunter2\n  token: hunter2\n", 3),
        ("c.yaml", "browser:\n  token: *hunter2\n", 2),
        ("c.json", '{"browser":\n{"token": hunter2}}', 2),
    ],
)
def test_bad_syntax_is_placed_and_a_token_is_not_shown(tmp_path, name, text, line):
    with pytest.raises(UserError, match=f"at line {line}: .*token") as caught:
        load(tmp_path / name, text)
    assert "hunter2" not in str(caught.value)
