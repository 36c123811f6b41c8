"""What commands print is text, whatever users' code says and whatever the stream can encode."""

import contextlib
import io
import json
import logging
import re

import pytest

from rollcast import cli, control
from rollcast.launch.display import Display
from rollcast.shared.errors import UserError
from rollcast.shared.process.lifecycle import run_loop
from rollcast.shared.telemetry import logs, terminal
from tests.lab import ROOT

RUN = ROOT / "tests" / "fixtures" / "run-format-1"
HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b1m\x08\u202e"
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
ENV = f"""
import gymnasium

def raises():
    raise ValueError({HOSTILE!r} + "first\\nsecond")

class Tells(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("Pendulum-v1", max_episode_steps=2))

    def step(self, action):
        return *self.env.step(action)[:4], {{"温度 ±": 1.0}}

def act(observation):
    print({HOSTILE!r} + "printed")
    return [0.0]
"""


def stream_of(encoding):
    return io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)


def printed(*arguments, encoding="utf-8", code=0):
    """Standard output and error, of a command in this process."""
    out, err = stream_of(encoding), stream_of(encoding)
    with (
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit_,
    ):
        cli.main(list(map(str, arguments)))
    texts = [each.buffer.getvalue().decode(encoding) for each in (out, err)]
    assert (exit_.value.code or 0) == code, texts
    return texts


@pytest.fixture
def code(tmp_path):
    (tmp_path / "noisy.py").write_text(ENV, "utf-8")
    return tmp_path / "noisy.py"


def test_escape_codes_in_an_environments_exception_are_spelt_out(lab, code):
    output = lab.run("train", f"--env={code}:raises", code=2)
    assert not CONTROL.search(output)
    assert r"\u001b[2J" in output
    assert "first\nsecond" in output


@pytest.mark.parametrize(
    "arguments",
    [["status", HOSTILE], ["config", f"--set={HOSTILE}=1"], ["status", "a", HOSTILE]],
    ids=["a path", "a key", "an extra argument"],
)
def test_so_are_those_in_any_other_text(arguments):
    _, error = printed(*arguments, code=2)
    assert "title" in error
    assert not CONTROL.search(error)


def test_and_in_logs_and_the_exceptions_that_python_callers_get():
    line = logs.FORMAT.format(logging.makeLogRecord({"msg": f"{HOSTILE}a\r\nb"}))
    for text in (line, str(UserError(f"{HOSTILE}a\r\nb"))):
        assert text.endswith("a\nb")
        assert not CONTROL.search(text)


def test_json_is_exact_on_an_ascii_stream_and_a_scripts_prints_are_text(code):
    flags = [f"--env={code}:Tells", f"--scripted={code}:act", "--episodes=1", "--json"]
    out, error = printed("eval", *flags, encoding="ascii")
    assert json.loads(out)["info"] == {"温度 ±": 1}
    assert "printed" in error
    assert not CONTROL.search(error)


@pytest.mark.parametrize(("encoding", "sign"), [("ascii", "+/-"), ("latin-1", "±"), ("utf-8", "±")])
def test_a_stream_gets_what_it_can_encode(encoding, sign):
    assert f" {sign} " in printed("status", RUN, encoding=encoding)[0]
    text = f"µ 温 😀 {HOSTILE}"
    flags = ["--algo=sac", f"--set=env.kwargs.a={json.dumps(text, ensure_ascii=False)}"]
    config = json.loads(printed("config", *flags, encoding=encoding)[0])
    assert config["env"]["kwargs"] == {"a": text}


@pytest.mark.parametrize("columns", ["12", "100"])
def test_the_live_display_keeps_its_own_codes_and_no_others(monkeypatch, columns):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": columns}.items():
        monkeypatch.setenv(name, value)
    status, out = run_loop(control.status(RUN, None, None)), stream_of("ascii")
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(out):
        terminal.guard_streams()
        display = Display()
        with display.showing():
            display.show(status)
            display.say(f"1 ± 2 {HOSTILE}")
    shown = out.buffer.getvalue().decode()
    assert "\x1b[?25l" in shown  # it hides the cursor
    assert r"1 +/- 2 \u001b]0;title" in shown


def test_what_an_environment_prints_or_raises_as_it_closes_is_text(lab, code):
    closing = f"    def close(self):\n        print({HOSTILE!r})\n        raises()\n\n    def step("
    code.write_text(ENV.replace("    def step(", closing), "utf-8")
    output = lab.run("eval", f"--env={code}:Tells", f"--scripted={code}:act", "--episodes=1")
    assert not CONTROL.search(output)
