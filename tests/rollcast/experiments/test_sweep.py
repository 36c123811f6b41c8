"""`rollcast sweep`, as a command and in its parts."""

import csv
import json
import shutil
import signal
from pathlib import Path

import pytest

import rollcast
from rollcast.sweep import axes, ranking
from rollcast.sweep.search import Search
from tests.lab import ENVS, SMALL, sets, until

GUESS = f"{Path(__file__).with_name('hopeless_envs.py')}:Guess"
QUICK = SMALL | {"algo.updates_per_step": 0.25, "eval.interval": 200, "eval.episodes": 3}


def command(env, steps, *flags, settings=QUICK):
    return [
        "sweep",
        f"--env={env}",
        "--algo=sac",
        f"--steps={steps}",
        "--out=sweep",
        *flags,
        *sets(settings),
    ]


def results(lab):
    with (lab.folder / "sweep/results.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_sweep_that_is_killed_half_way_finishes_each_run_once(lab, number):
    seeds = 3 if number == signal.SIGKILL else 1
    words = command("Pendulum-v1", 800, "--vary=algo.gamma=0.9,0.95,0.99", f"--seeds={seeds}")
    words += ["--set=eval.episodes=1", "--jobs=2"]
    first = lab.start(*words)
    first.says(f"[{3 * seeds // 2}/{3 * seeds}]")
    first.send_signal(number)
    first.wait()
    assert number == signal.SIGKILL or "The same command continues it" in first.output
    done = {
        path: path.stat().st_mtime_ns for path in lab.folder.glob("sweep/*/*/learning_curve.png")
    }

    assert "Continuing 3 ×" in lab.run(*words)
    runs = sorted(path.parent for path in lab.folder.glob("sweep/*/*/run.json"))
    configs = [json.loads((run / "config.json").read_text()) for run in runs]
    assert [(each["algo"]["gamma"], each["seed"]) for each in configs] == [
        (gamma, seed) for gamma in (0.9, 0.95, 0.99) for seed in range(seeds)
    ]
    for run in runs:
        assert lab.json("status", run, "--json")["state"] == "finished"
        assert len(rollcast.read_replay(run)["reward"]) == 800
    assert done
    assert {path: path.stat().st_mtime_ns for path in done} == done
    until(lambda: not lab.living())


def test_a_grid_ranks_its_trials_reports_a_failure_and_can_be_widened(lab):
    words = command(GUESS, 1_000, "--seeds=2", "--set=algo.critic_lr=3e-3")
    said = lab.run(*words, "--vary=algo.policy_lr=1e-8,3e-3", "--vary=algo.loss_limit=1e12,1e-9")
    assert "trial-001 failed with seed 0: " in said
    assert "Training has diverged" in said
    best, worse, *failed = results(lab)
    assert [best["algo.policy_lr"], worse["algo.policy_lr"]] == ["0.003", "1e-08"]
    assert [row["state"] for row in failed] == ["failed"] * 2
    assert float(best["interval_low"]) < float(best["mean_return"]) < float(best["interval_high"])
    assert (lab.folder / "sweep/results.png").read_bytes().startswith(b"\x89PNG")
    winner = lab.json("config", "sweep/best.json")
    assert (winner["algo"]["policy_lr"], winner["env"]["id"], winner["steps"]) == (
        3e-3,
        GUESS,
        1_000,
    )

    lab.run(*words, "--vary=algo.policy_lr=3e-3,1e-3", "--vary=algo.loss_limit=1e12")
    assert {row["trial"] for row in results(lab)} == {"trial-002", "trial-004"}
    assert "it differs in algo.tau" in lab.call(*words, "--set=algo.tau=0.1", code=2)


def test_a_search_finds_good_settings_prunes_bad_ones_and_goes_on(lab):
    words = command(GUESS, 1_000, "--vary=algo.policy_lr=1e-8..1e-2", "--seeds=1", "--jobs=1")
    words += ["--set=algo.critic_lr=3e-3", "--set=eval.interval=100"]
    words += ["--set=env.kwargs.seconds=0.001"]  # so that no machine finishes a run unwatched
    lab.run(*words, "--trials=4")
    earlier = {row["trial"]: row["algo.policy_lr"] for row in results(lab)}
    lab.run(*words, "--trials=10")
    rows = results(lab)
    assert len({row["algo.policy_lr"] for row in rows}) == len(rows) == 10
    assert earlier.items() <= {row["trial"]: row["algo.policy_lr"] for row in rows}.items()
    assert float(rows[0]["algo.policy_lr"]) > 1e-4
    pruned = [row["trial"] for row in rows if row["state"] == "pruned"]
    steps = [lab.json("status", f"sweep/{name}/seed-0", "--json")["env_steps"] for name in pruned]
    assert min(steps) < 1_000
    assert "another search" in lab.call(*words, "--vary=algo.gamma=0.5..0.9", code=2)


@pytest.mark.parametrize(
    ("learners", "returns", "is_pruned"),
    [
        (1, [-1_200, -1_190], False),  # nobody has learnt by then
        (1, [-1_200, -1_190, -1_180], True),
        (1, [-1_200, -1_190, -700], False),
        (0, [-1_200, -1_190, -1_180], False),  # within its own error of the others
    ],
)
def test_a_trial_is_pruned_only_once_it_is_clearly_behind(learners, returns, is_pruned):
    search, shares = Search(axes.parse(["algo.gamma=0.1..0.9"]), 0), (0.25, 0.5, 0.75, 1)
    for number in range(3):
        curve = [-1_100, -1_100, *([-200, -150] if number < learners else [-1_100, -1_090])]
        (trial := search.ask()).report(zip(shares, curve, strict=True))
        trial.conclude(curve[-1], is_pruned=False)
    (trial := search.ask()).report(zip(shares, returns, strict=False))
    assert trial.should_prune(standard_error=60) == is_pruned


def test_a_search_tries_nothing_twice_ranks_by_steps_to_a_goal_and_refuses_new_code(lab):
    source = Path(shutil.copy(ENVS, lab.folder / "mine.py"))
    words = command("mine.py:Counter", 1_000, "--vary=algo.warmup_steps=600,100", "--trials=5")
    words += ["--seeds=1", "--set=stop.mean_return=5"]
    lab.run(*words)
    rows = results(lab)
    assert [row["algo.warmup_steps"] for row in rows] == ["100", "600"]
    assert float(rows[0]["env_steps"]) < 600 < float(rows[1]["env_steps"])
    source.write_text(source.read_text().replace("np.float32(1)", "np.float32(2)"))
    assert "There is a change in" in lab.call(*words, code=2)
    assert results(lab) == rows


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("algo.gama=0.9,0.99", "Did you mean algo.gamma?"),
        ("algo.gamma=0.9,1.5", "algo.gamma cannot be 1.5"),
        ("algo.gamma=0.9..1.5", "algo.gamma cannot be 1.5"),
        ("algo.gamma=0.9,0.90", "has 0.9 twice"),
        ("algo.gamma=0.99..0.9", "from a lower to a higher"),
        ("env.kwargs.length=1..10,20", "takes one range"),
        ("algo.gamma", "takes KEY=A,B"),
        ("algo.gamma=,", "takes KEY=A,B"),
        ("algo.name=sac,dqn", "Box actions"),
        ("env.kwargs.size=1,2", "size"),
        ("seed=1,2", "--seeds"),
        ("eval.interval=0,100", "ranks by evaluations"),
        (f"steps={','.join(map(str, range(1, 4_000)))}", "a sweep may have 10,000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_key_or_value_is_refused_before_anything_starts(lab, vary, message):
    assert message in lab.call(*command(f"{ENVS}:Counter", 200, f"--vary={vary}"), code=2)
    assert not (lab.folder / "sweep").exists()


def test_a_folder_that_holds_other_files_is_refused(lab):
    (lab.folder / "sweep").mkdir()
    (lab.folder / "sweep/results.csv").write_text("mine")
    assert "holds other files" in lab.call(*command(GUESS, 200), code=2)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("algo.hidden=[64, 64],[256]", [[64, 64], [256]]),
        ("algo.name=sac, td3,", ["sac", "td3"]),
        ('env.kwargs.map="a,b","c"', ["a,b", "c"]),
        ("replay.prioritized=true,false", [True, False]),
        ("algo.reward_scale=auto,.5", ["auto", ".5"]),
        ("algo.updates_per_step=1..4", [1.0, 4.0]),
        ("steps=1e3 .. 1e4", [1_000, 10_000]),
        ("stop.patience=1..5", [1, 5]),
        ("policies.red.algo.gamma=0..1", [0.0, 1.0]),
        ("env.kwargs.flag=0,false", [0, False]),
        ("env.kwargs.size=-1..4", [-1, 4]),
    ],
)
def test_values_are_read_as_they_are_meant(text, values):
    [axis] = axes.parse([text]).values()
    assert repr(axis.values) == repr(values)


@pytest.mark.parametrize(
    ("values", "t"), [([0, 2], 12.706), ([0, 1, 2], 4.303), ([0, 1] * 5, 2.262)]
)
def test_intervals_are_students(values, t):
    low, high = ranking.interval(values)
    error = ranking.stdev(values) / len(values) ** 0.5
    assert (high - low) / 2 == pytest.approx(t * error, rel=1e-3)
