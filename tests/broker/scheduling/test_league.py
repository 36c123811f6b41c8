"""The curriculum, the pool of past policies, and learners that hold one policy."""

import pytest

from rollcast.broker.scheduling.curriculum import standings
from rollcast.broker.server.membership import Membership
from rollcast.shared.config.teams import CurriculumSettings
from rollcast.shared.data.spec import Spec
from rollcast.shared.protocol import wire
from rollcast.shared.protocol.league import Result
from tests import samples
from tests.broker.bench import Bench

STAGES = [{"name": "a"}, {"name": "b", "win_rate": 0.5}, {"name": "c"}]


@pytest.mark.parametrize(
    ("wins", "weights"),
    [
        ({}, [1, 0, 0]),
        ({"a": "111"}, [1, 0, 0]),  # too few games to tell
        ({"a": "0001110"}, [0.35, 1.1, 0]),
        ({"a": "1111", "b": "1010"}, [0.1, 0.6, 1.1]),
        ({"a": "1111", "b": "1000", "c": "1111"}, [0.1, 0.85, 0]),
        ({"a": "11111100", "b": "1111"}, [1, 0, 0]),  # no longer being won
    ],
)
def test_a_stage_is_open_while_all_before_it_are_won_and_a_hard_one_is_drawn_more(wins, weights):
    settings = CurriculumSettings(stages=STAGES, games=4, win_rate=0.75)
    wins = {stage: [game == "1" for game in games] for stage, games in wins.items()}
    shares = [stage.share for stage in standings(settings, wins)]
    assert shares == pytest.approx([weight / sum(weights) for weight in weights])


def test_results_count_once_and_survive_a_restart(tmp_path):
    settings = {"curriculum.stages": STAGES, "curriculum.games": 3}
    bench = Bench(tmp_path, **settings)
    results = [Result(stage=stage, outcomes={"default": 1}) for stage in ("a", "a", "unknown")]
    actor = bench.member("actor")
    for sequence, is_open in [(1, False), (1, False), (2, True)]:
        bench.run.append(actor, samples.episode_chunk(sequence, results=results), 0)
        assert bool(bench.run.league.stage_weights().shares[1]) == is_open
    before = bench.run.league.stage_weights()
    for _ in range(2):  # from the log's entries, and then from a segment's opening
        bench.restart(**settings)
        assert bench.run.league.stage_weights() == before
    assert bench.run.ledger.wins == {"a": [True] * 4}


def test_only_the_wins_of_a_stages_policy_count(tmp_path):
    league = Bench(
        tmp_path, **{"curriculum.stages": [{"name": "a", "policy": "seeker"}]}
    ).run.league
    [counted] = league.counted([Result(stage="a", outcomes={"seeker": -1, "hider": 1})])
    assert not counted.is_won


def test_the_latest_past_policies_are_kept_drawn_and_survive_a_restart_and_damage(
    tmp_path, monkeypatch
):
    two_sides = Spec(policies=samples.SPEC.policies, frozen={"red": samples.POLICY_SPEC})
    monkeypatch.setattr(samples, "SPEC", two_sides)
    settings = {"self_play.interval": 40, "self_play.keep": 3}
    bench = Bench(tmp_path, **settings)
    assert bench.run.league.draw_past() is None
    for sequence in range(1, 11):
        bench.push(sequence, steps=20)
        bench.learn_all()
    bench.restart(**settings)
    bench.run.advance(0)
    league = bench.run.league
    assert league.kept == [120, 160, 200]
    drawn = [league.draw_past() for _ in range(40)]
    assert len({past.policies["default"].version for past in drawn}) == 3
    min((tmp_path / "checkpoints" / "past").iterdir()).write_bytes(b"cut")
    assert {league.draw_past().env_steps for _ in range(40)} == {160, 200}


def test_a_policys_own_learner_goes_before_the_one_that_serves_all():
    members = Membership()

    def hello(role, policy=None):
        return wire.Hello(role=role, policy=policy, session=f"{role}{policy}", host="h", pid=1)

    general = members.add(b"1", hello("both"), 0, 0)
    assert not members.rivals_of(hello("critic", "hider"))
    own = members.add(b"2", hello("critic", "hider"), 0, 0)
    assert members.rivals_of(hello("both", "hider")) == {"critic": own}
    held = [("critic", "hider"), ("policy", "hider"), ("critic", "seeker")]
    assert [members.holder(*each) for each in held] == [own, general, general]
    assert own.name == "critic-hider"
    members.remove(own)
    assert members.holder("critic", "hider") is general
