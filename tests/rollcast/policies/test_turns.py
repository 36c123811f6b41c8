"""Turn-based games."""

import importlib.util
import io

import numpy as np
import pytest

import rollcast
from rollcast.shared.storage.run_directory import RunDirectory
from tests.lab import POLICY_ENVS, SMALL_PPO, Lab, require

NIM = f"{POLICY_ENVS}:Nim"
TAKE_ONE = f"{POLICY_ENVS}:take_one"
QUICK = {"algo.hidden": [32], "algo.batch_size": 32, "algo.critic_lr": 5e-3, "algo.n_step": 1}
QUICK |= {"algo.updates_per_step": 0.25, "algo.warmup_steps": 100, "actors.envs": 4}
QUICK |= {"eval.interval": 1_000, "eval.episodes": 20}


@pytest.fixture(scope="module")
def nim(tmp_path_factory):
    """White wins by always leaving a multiple of three."""
    with Lab(tmp_path_factory.mktemp("nim")) as lab:
        lab.learn(NIM, 3_000, base=QUICK)
        yield lab


def by_seat(matchups):
    return {(m["opponent"], m["seat"]): (m["wins"], m["draws"], m["losses"]) for m in matchups}


def test_a_transition_runs_to_the_players_next_turn_so_a_loss_reaches_the_loser(nim):
    replay = rollcast.read_replay(nim.run_dir)
    left = replay["observation"] - replay["action"]  # for the other player
    has_won, goes_on = left == 0, replay["discount"] > 0
    has_lost = ~(has_won | goes_on)
    assert min(has_won.sum(), goes_on.sum(), has_lost.sum()) > 100
    expected = np.select([has_won, has_lost], [1, -1], -0.01)
    np.testing.assert_allclose(replay["reward"], expected, rtol=1e-6)
    assert set((left - replay["next_observation"])[goes_on]) == {1, 2}


def test_players_with_the_same_spaces_share_a_policy_that_learns_the_game(nim):
    assert RunDirectory(nim.run_dir).identity().spec.seats == {"white": "player", "black": "player"}
    policy = rollcast.load_policy(nim.run_dir)
    assert [policy.act(sticks, [1, 1]) for sticks in (7, 5, 4, 2)] == [1, 2, 1, 2]


def test_evaluations_give_results_from_each_seat_against_random_play_and_past_policies(nim):
    during = by_seat(nim.status().evaluation.model_dump()["matchups"])
    after = by_seat(nim.json("eval", nim.run_dir, "--episodes=20", "--json")["matchups"])
    for results in (during, after):
        assert {key: sum(own) for key, own in results.items()} == {
            (opponent, seat): 10 for opponent in ("random", "past") for seat in ("white", "black")
        }
        assert results["random", "white"] == (10, 0, 0)
    assert nim.table("evaluations.csv")[-1]["random.white.wins"] == "10"
    assert "AGAINST" in nim.call("status", nim.run_dir)


def test_eval_takes_any_opponent_from_each_seat_or_in_one(nim):
    against = ("--against", TAKE_ONE, "--against=player@1600", "--json")
    results = by_seat(nim.json("eval", nim.run_dir, *against)["matchups"])
    assert results[TAKE_ONE, "black"] == (5, 0, 0)
    assert sum(results["player@1600", "white"]) == 5
    fixed = nim.json("eval", nim.run_dir, "--play=black=random", "--json")["policies"]
    assert (fixed["player"]["wins"], fixed["black"]["losses"]) == (10, 10)
    assert "--against is for" in nim.call(
        "eval", nim.run_dir, "--play=black=past", *against, code=2
    )


def test_a_person_plays_in_the_terminal(nim, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("3\n1\n1\n1\nq\n"))
    said = nim.call("eval", nim.run_dir, "--against=human")
    assert "white plays 1.\n\n||||||\nYour move as black (1, 2; q quits)" in said
    assert "not a legal move" in said
    assert "You lose." in said
    assert "Your move as white" in said


def test_a_player_that_wins_without_a_turn_is_counted(lab):
    script = (f"--env={NIM}", f"--scripted={TAKE_ONE}", "--set=env.kwargs.sticks=1")
    results = by_seat(lab.json("eval", *script, "--json")["matchups"])
    assert results == {("random", "white"): (5, 0, 0), ("random", "black"): (0, 0, 5)}


@pytest.mark.parametrize(
    "settings",
    [
        {"policies.black.player": TAKE_ONE},
        {"curriculum.stages": [{"name": "easy", "opponents": {"black": TAKE_ONE}}]},
    ],
)
def test_a_seat_can_be_given_to_a_script(lab, settings):
    lab.learn(NIM, 300, settings, base=QUICK | {"env.kwargs.sticks": 9})
    replay = rollcast.read_replay(lab.run_dir)
    taken = replay["observation"] - replay["action"] - replay["next_observation"]
    assert set(taken[replay["discount"] > 0]) == {1}
    assert lab.status().evaluation.win_rate is not None


@pytest.mark.parametrize("env", ["classic/tictactoe-v3", "open_spiel/tic_tac_toe"])
def test_a_librarys_game_trains_split_and_can_be_played(lab, env, monkeypatch):
    require(importlib.util.find_spec("pyspiel"), "the games extra")
    flags = (f"--env={env}", f"--run-dir={lab.run_dir}", "--steps=600")
    lab.run("train", *flags, "--set=algo.warmup_steps=200", "--set=algo.updates_per_step=0.1")
    replay = rollcast.read_replay(lab.run_dir)
    masks = replay.get("action_mask")
    masks = replay["observation"]["action_mask"] if masks is None else masks
    assert masks[np.arange(len(masks)), replay["action"]].all()
    assert RunDirectory(lab.run_dir).past.steps()

    monkeypatch.setattr("sys.stdin", io.StringIO("4\n"))
    first = next(iter(RunDirectory(lab.run_dir).identity().spec.seats))
    said = lab.call("eval", lab.run_dir, f"--play={first}=human")
    assert (" 0 1 2\n 3 4 5\n 6 7 8" if "classic" in env else "...\n...\n...") in said


def test_ppo_plays_turns_too(lab):
    lab.learn(NIM, 4_000, {"algo.policy_lr": 3e-3, "actors.envs": 8}, base=SMALL_PPO, algo="ppo")
    policy = rollcast.load_policy(lab.run_dir)
    assert [policy.act(sticks, [1, 1]) for sticks in (4, 2)] == [1, 2]


def test_recorded_games_differ_though_the_policy_is_deterministic(nim):
    nim.call("record", nim.run_dir, "--out=demos", "--episodes=10")
    games = {tuple(np.load(file)["observation"]) for file in (nim.folder / "demos").iterdir()}
    assert len(games) > 3


def test_a_broker_that_is_started_by_hand_spreads_its_schedules_over_a_games_budget(lab):
    lab.start("broker", f"--env={NIM}", f"--run-dir={lab.run_dir}").says("Listening on")
    lab.member("actor")
    lab.when(lambda status: status.env_steps)
    directory = RunDirectory(lab.run_dir)
    assert directory.config().steps == directory.identity().schedule.steps == 80_000
