"""What learners saw, and the random return: in tables, pictures, TensorBoard and the dashboard."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rollcast.broker.monitoring.update_means import UpdateMeans
from tests.rollcast.dashboard.pages import Board

GUESS = f"{Path(__file__).with_name('hopeless_envs.py')}:Guess"
EVALUATED = {"eval.interval": 300, "eval.episodes": 2}


def test_a_point_is_the_mean_of_the_bundles_since_the_last():
    means = UpdateMeans()
    points = [means.add("own", "critic", 80 * n, {"critic_loss": n}) for n in range(1, 7)]
    assert [(each.updates, each.means) for each in [*filter(None, points), *means.flush()]] == [
        (240, {"critic_loss": 2}),
        (400, {"critic_loss": 4.5}),
        (480, {"critic_loss": 6}),
    ]


@pytest.mark.parametrize("in_process", [True, False], ids=["in process", "split"])
def test_tensorboard_has_each_episode_every_200_updates_and_the_config(lab, in_process):
    lab.learn(GUESS, 900, EVALUATED | {"logs.tensorboard": True}, in_process=in_process)
    events = EventAccumulator(str(lab.run_dir / "tensorboard")).Reload()

    def points(tag):
        return np.array([(each.step, each.value) for each in events.Scalars(tag)])

    whole = [row for row in lab.table("episodes.csv") if row["ending"] != "interrupted"]
    episodes = [(float(row["env_steps"]), float(row["return"])) for row in whole]
    assert points("training/default") == pytest.approx(np.array(episodes))
    for name, part in [("critic_loss", "critic"), ("entropy", "policy")]:
        rows = [row for row in lab.table("updates.csv") if row[name]]
        assert [int(row["updates"]) // 200 for row in rows] == [1, 2, 3, 4]
        tabled = np.array([(float(row["env_steps"]), float(row[name])) for row in rows])
        tag = f"{name}/default/{'both' if in_process else part}"
        assert points(tag) == pytest.approx(tabled, rel=1e-4)
    random = lab.status().policies["default"].random
    assert points("evaluation/default/random")[-1, 1] == pytest.approx(random.mean_return)
    assert json.loads(events.Tensors("config")[-1].tensor_proto.string_val[0])["steps"] == 900
    assert (lab.run_dir / "updates.png").exists()


def test_compare_writes_csv_and_json_with_the_settings_that_differ(lab):
    for gamma in (0.5, 0.9):
        lab.run_dir = lab.folder / f"gamma-{gamma}"
        lab.learn(GUESS, 700, EVALUATED | {"algo.gamma": gamma})
    compare = ("compare", "gamma-0.5", "gamma-0.9")
    groups = lab.json(*compare, "--json", "--csv=table.csv", "--out=plot.svg")["groups"]
    assert [each["group"] for each in groups] == ["SAC gamma=0.5", "SAC gamma=0.9"]
    assert groups[1]["evaluation_return"] == lab.status().evaluation.mean_return
    with (lab.folder / "table.csv").open() as file:
        rows = [
            (row["algo.gamma"], float(row["evaluation_return"])) for row in csv.DictReader(file)
        ]
    assert rows == [
        (str(each["settings"]["algo.gamma"]), each["evaluation_return"]) for each in groups
    ]
    assert groups[0]["env_steps"] == 700
    for text in ("random play", "Critic loss", "Entropy", "Policy gradient norm"):
        assert text in (lab.folder / "plot.svg").read_text()
    assert "would be overwritten" in lab.call(*compare, "--csv=gamma-0.5/episodes.csv", code=2)


def test_the_dashboard_shows_a_live_runs_diagnosis_losses_and_random_return(lab, chromium):
    lab.train(GUESS, 10**9, {"env.kwargs.is_rewarded": False, "algo.updates_per_step": 0.05})
    lab.when(lambda status: status.diagnoses and min(status.updates.values()) > 200)
    assert "The reward never varies" in lab.call("status", lab.run_dir)
    tab = Board(lab.start("dashboard", lab.run_dir, "--http=127.0.0.1:0")).tab(chromium)
    expect(tab.locator("#diagnoses")).to_contain_text("The reward never varies")
    expect(tab.locator(".chart", has_text="Training return")).to_contain_text("random 0")
    expect(tab.locator(".chart", has_text="Critic loss")).to_be_visible()
