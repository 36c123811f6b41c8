"""The commands, on a small run in which each file is damaged in turn."""

import contextlib
import csv
import io
import itertools
import json
import random
import re
import shlex
import shutil

import pytest

import rollcast
from rollcast import cli, settings
from rollcast.broker.run import Run
from rollcast.shared.errors import UserError
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import Lab

pytestmark = pytest.mark.xdist_group("damaged")

SETTINGS = {"eval.interval": 100, "eval.episodes": 1, "actors.count": 1, "checkpoint.keep": 2}
TABLES = ("episodes.csv", "evaluations.csv", "metrics.csv")


def delete(path, chance):
    path.unlink()


def truncate(path, chance):
    data = path.read_bytes()
    path.write_bytes(data[: chance.randrange(len(data) or 1)])


def zero_fill(path, chance):
    data = path.read_bytes()
    start = chance.choice([0, chance.randrange(len(data) or 1)])
    end = chance.choice([len(data), chance.randint(start, len(data))])
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])


def flip_a_bit(path, chance):
    data = bytearray(path.read_bytes() or b"\0")
    # Versions and headers are near the start.
    data[chance.randrange(min(len(data), chance.choice([128, len(data)])))] ^= (
        1 << chance.randrange(8)
    )
    path.write_bytes(data)


DAMAGES = (delete, truncate, zero_fill, flip_a_bit)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A run of 400 steps, in two sittings."""
    with Lab(tmp_path_factory.mktemp("whole")) as lab:
        lab.learn("Counter", 200, SETTINGS)
        lab.train("Counter", 400, SETTINGS).ends_with(0)
        yield lab.run_dir


def files_of(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in found}


def attempt(*arguments):
    """The exit code, and the answer or the error. Any other exception fails the test."""
    answer, error = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(answer),
        contextlib.redirect_stderr(error),
        pytest.raises(SystemExit) as exit_,
    ):
        cli.main([str(word) for word in arguments])
    code = exit_.value.code or 0
    assert code in (0, 2), error.getvalue()
    return code, error.getvalue() if code else json.loads(answer.getvalue())


def start_training(run_dir):
    """All that `train` does with the directory before its roles start, without their imports."""
    request = settings.request(None, settings.Flags(steps=500, run_dir=run_dir), ())
    run = Run(request.directory, request.config(), 0.0)
    run.write_ahead_log.close()
    return run


def names_the_cause(error, name):
    is_named = name.name in error or (name.parent.name == "replay" and "replay log" in error)
    return is_named and re.search("missing|damaged", error) and "pgrade" not in error


def rows_of(run_dir, table):
    with (run_dir / table).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, strict=True))


def check_readers(whole, run_dir, name, *, plays):
    before, right = files_of(run_dir), attempt("status", whole, "--json")[1]
    code, status = attempt("status", run_dir, "--json")
    if code:
        assert names_the_cause(status, name), status
    elif status["env_steps"] == 400:
        keys = ("state", "steps", "episodes", "replay_size")
        assert [status[key] for key in keys] == [right[key] for key in keys]
        assert status["recent_return"] in (None, right["recent_return"])
    else:
        assert (name.parent.name, status["state"]) == ("replay", "stopped")
        for score in filter(None, (status["evaluation"], status["best_evaluation"])):
            assert score["env_steps"] <= status["env_steps"]
    if plays:
        code, scored = attempt("eval", run_dir, "--episodes=1", "--json")
        assert names_the_cause(scored, name) if code else scored["mean_return"] == 5, scored
    assert files_of(run_dir) == before


def check_training(whole, run_dir, name):
    before = files_of(run_dir)
    try:
        run = start_training(run_dir)
    except UserError:
        code, error = attempt("train", f"--run-dir={run_dir}", "--steps=500")
        assert code == 2
        assert names_the_cause(error, name), error
        assert files_of(run_dir) == before
        return
    stored = RunDirectory(whole)
    assert run.identity == stored.identity().model_copy(update={"schedule": run.schedule})
    assert (run.schedule.steps, run.schedule.start_step) == (500, run.ledger.env_steps)
    assert run.config == stored.config().model_copy(update={"steps": 500})
    assert run.ledger.env_steps == 400 or name.parent.name == "replay"
    assert run.feeds["default"].matched
    for table in TABLES:
        rows = rows_of(run_dir, table)
        assert all(int(row["env_steps"]) <= run.ledger.env_steps for row in rows)
        if name.name != table:
            right = rows_of(whole, table)
            assert rows == [row for row in right if int(row["env_steps"]) <= run.ledger.env_steps]
    after = files_of(run_dir).values()
    rewritten = ("config.json", "run.json")  # which were found right above
    lost = [path for path, data in before.items() if data and data not in after]
    assert [path for path in lost if not path.name.startswith(rewritten)] == []


def damaged_copies(whole, folder, seed):
    for name, damage in itertools.product(sorted(files_of(whole)), DAMAGES):
        print(f"seed {seed}: {damage.__name__} {name}")
        run_dir = shutil.copytree(whole, folder / "damaged")
        damage(run_dir / name, random.Random(f"{seed} {name} {damage.__name__}"))
        yield run_dir, name
        shutil.rmtree(run_dir)


def test_whatever_happens_to_a_file_each_command_works_or_names_it_and_destroys_nothing(whole, lab):
    assert len(files_of(whole)) > 20
    for run_dir, name in damaged_copies(whole, lab.folder, seed=0):
        # Playing starts a simulator, so one of the files that only people read stands for all.
        is_for_people = name.suffix in (".csv", ".png") or name.parent.name == "logs"
        check_readers(whole, run_dir, name, plays=not is_for_people or name.stem == "evaluations")
        check_training(whole, run_dir, name)


def test_a_run_whose_log_has_lost_its_end_trains_on_with_one_history(whole, lab):
    shutil.copytree(whole, lab.run_dir)
    log = max((lab.run_dir / "replay").iterdir())
    log.write_bytes(bytes(100) + log.read_bytes()[100:])
    with (lab.run_dir / "evaluations.csv").open("ab") as table:
        table.write(bytes(200_000))
    assert "stopped" in lab.call("status", lab.run_dir)
    assert re.search(r"SAC +1 +200 ", lab.call("compare", lab.run_dir))

    output = lab.run("train", f"--run-dir={lab.run_dir}", "--steps=440")
    assert "takes the run back to step 200" in output
    assert "Traceback" not in output
    status = lab.status()
    assert (status.state, status.env_steps, status.updates["policy"]) == ("finished", 440, 340)
    assert len(lab.table("episodes.csv")) == status.episodes
    for table in TABLES:
        steps = [int(row["env_steps"]) for row in lab.table(table)]
        assert steps == sorted(steps)


def test_a_run_with_no_log_still_acts_and_goes_on_as_advised(whole, lab):
    shutil.copytree(whole, lab.run_dir)
    shutil.rmtree(lab.run_dir / "replay")
    before = files_of(lab.run_dir)
    assert rollcast.load_policy(lab.run_dir).act([0, 0]) == rollcast.load_policy(whole).act([0, 0])
    for command in ("broker", "train"):
        error = lab.run(command, f"--run-dir={lab.run_dir}", code=2)
        assert "replay is missing" in error
    assert "replay is missing" in lab.call("compare", lab.run_dir, code=2)

    advice = shlex.split(re.search("`rollcast (.*)`", error)[1])
    assert "has finished at 400 steps" in lab.call(*advice, "--in-process")
    assert files_of(lab.run_dir) == before
