"""Values that are not finite, do not fit or come late, from the environment to replay."""

import asyncio
from pathlib import Path

import numpy as np
import pytest

import rollcast
from rollcast.actors.adder import Adder
from rollcast.actors.demo_recording import whole_episodes
from rollcast.actors.env_loop import EnvironmentLoop
from rollcast.actors.evaluation import play
from rollcast.actors.policies.loading import untrained
from rollcast.actors.shield.goal import goals_of
from rollcast.broker.storage.store import Store
from rollcast.emulators.local_pool import LocalPool
from rollcast.emulators.opening import open_batch
from rollcast.shared.config import layers
from rollcast.shared.data.rows import Chunk, row_dtype
from rollcast.shared.data.spaces import SpaceMismatch
from rollcast.shared.errors import RunFailed, UserError
from rollcast.shared.telemetry.stopwatch import Stopwatch
from tests.lab import ROOT

ODD = "tests.actors.odd_values"
SHIELD = {"nominal": f"{ODD}:twice_the_age"}
ONE_STAGE = {"stages": [{"name": "only"}]}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Actor:
    """It pushes a chunk after every poll, to a store that vets each as the broker does."""

    def __init__(self, name, kwargs, **table):
        table |= {"env": {"id": f"{ODD}:{name}", "kwargs": kwargs}, "replay": {"capacity": 5_000}}
        self.config = config = layers.resolve(layers.flatten(table))
        self.pool = LocalPool(open_batch(config, 1), 0)
        random, own = np.random.default_rng(0), self.pool.spec.policies
        self.policies = {name: untrained(own[name], config.calf, random) for name in own}
        self._store = Store(config, self.pool.spec)
        self.episodes, self.steps, self.dropped = [], 0, 0

    def collect(self, polls):
        spec, adder = self.pool.spec, Adder(self.pool, "actor")
        goals = goals_of(self.config, spec)
        env_loop = EnvironmentLoop(self.pool, self.policies, adder, Stopwatch(), goals=goals)

        async def main():
            for _ in range(polls):
                await env_loop.step()
                experience = adder.flush()
                self._store.validate(
                    Chunk(sequence=1, steps=experience.steps, rows=experience.rows)
                )
                for name, rows in experience.rows.items():
                    self._store.buffers[name].append(rows.view(row_dtype(spec.policies[name])))
                self.episodes += experience.episodes
                self.steps += experience.steps
                self.dropped += experience.dropped

        asyncio.run(main())
        return self

    def replay(self, policy="default", column=0):
        """(observation, reward, next observation, discount), with a γ of 0.5."""
        buffer = self._store.buffers[policy]
        built = buffer.transitions(buffer.all_transitions(), gamma=0.5, n_step=1)
        before, after = (
            each["observation"].reshape(buffer.size, -1)[:, column]
            for each in (built.observation, built.next_observation)
        )
        return list(zip(before, built.reward, after, built.discount, strict=True))

    def returns(self, games, max_steps=99):
        limits = {"games": games, "seed": 0, "max_steps": max_steps}
        matches = asyncio.run(play(self.pool, self.policies, Stopwatch(), **limits))
        return [each.episode_return for match in matches for each in match.episodes]


@pytest.mark.parametrize("table", [{}, {"curriculum": ONE_STAGE}])
def test_a_termination_into_nan_is_kept_with_its_reward_and_no_discount(table):
    actor = Actor("Gauge", {"bad": [5]}, **table).collect(9)
    assert actor.replay() == [(1, 1, 2, 0.5), (2, 1, 3, 0.5), (3, 1, 4, 0.5), (4, -100, 4, 0)] * 2
    assert [(each.episode_return, each.ending) for each in actor.episodes] == [
        (-97, "terminated")
    ] * 2
    assert (actor.steps, actor.dropped) == (8, 0)


def test_a_truncation_into_nan_is_dropped_since_it_would_be_bootstrapped_from():
    actor = Actor("Gauge", {"bad": [5], "terminates": False}).collect(5)
    assert (len(actor.replay()), actor.dropped) == (3, 1)


PLANKS = [
    ("Plank", {}, {}),
    ("Plank", {}, {"curriculum": ONE_STAGE}),
    *(("Planks", {"mode": mode}, {}) for mode in ("NextStep", "SameStep", "Disabled")),
]


@pytest.mark.parametrize(("name", "kwargs", "table"), PLANKS)
def test_only_a_termination_may_leave_its_space(name, kwargs, table):
    actor = Actor(name, kwargs, **table).collect(8)
    assert actor.replay()[:6] == [(0, 0, 1, 0.5), (1, 0, 2, 0.5), (2, -7, 2, 0)] * 2
    assert {each.ending for each in actor.episodes} == {"terminated"}
    with pytest.raises(SpaceMismatch, match=r"observation is 3, .* Discrete\(3\)"):
        Actor(name, kwargs | {"terminates": False}, **table).collect(4)


@pytest.mark.parametrize(
    ("bad", "seen", "actions"),
    [([3], "1 2 4 ", {2: 2, 4: 4, 5: 8}), ([1], "2 3 4 ", {2: 1, 3: 4, 4: 6, 5: 8})],
    ids=["the last action", "the nearest to zero"],
)
def test_no_policy_acts_on_nan_and_an_action_is_held_instead(bad, seen, actions):
    actor = Actor("Gauge", {"bad": bad}, calf=SHIELD).collect(5)
    assert Path("seen").read_text() == seen
    ages, taken = actor.replay(column=0), actor.replay(column=1)
    assert {a[i]: t[i] for a, t in zip(ages, taken, strict=True) if a[0] > 1 for i in (0, 2)} == {
        age: action for age, action in actions.items() if age > bad[0]
    }


def test_the_goal_is_not_judged_on_a_last_observation_that_is_nan():
    calf = SHIELD | {"goal": SHIELD["nominal"]}
    actor = Actor("Gauge", {"bad": [5], "every": 2}, calf=calf).collect(9)
    assert [each.info["is_success"] for each in actor.episodes] == [1, 0]
    assert Path("seen").read_text() == "1 2 3 4 5 1 2 3 4 "


def test_an_episode_with_a_reward_of_nan_has_no_return():
    lost = {"bad": [5], "field": "reward"}
    episodes = Actor("Gauge", lost | {"every": 2}).collect(9).episodes
    assert [(each.episode_return, each.length, each.ending) for each in episodes] == [
        (-97, 4, "terminated"),
        (3, 3, "interrupted"),
    ]
    for bad, max_steps in (([5], 99), ([2], 3)):
        assert Actor("Gauge", lost | {"bad": bad}).returns(1, max_steps) == []


def test_an_environment_whose_every_step_touches_nan_fails():
    with pytest.raises(RunFailed, match="observation has been NaN"):
        Actor("Gauge", {"bad": [2, 4]}).collect(3_000)


@pytest.mark.parametrize("field", ["observation", "reward"])
def test_the_rest_of_an_episode_after_a_gap_is_not_recorded_as_a_whole_one(field):
    async def record(every):
        actor = Actor("Gauge", {"bad": [2], "field": field, "every": every})
        episodes = whole_episodes(actor.pool, actor.policies, lambda stage: {}, 99)
        return [(await anext(episodes))["reward"].tolist() for _ in range(3)]

    assert asyncio.run(record(every=2)) == [[0, 1, 1, 1, -100]] * 3
    with pytest.raises(RunFailed, match="NaN or infinity"):
        asyncio.run(record(every=1))


@pytest.mark.parametrize(
    ("kwargs", "last"),
    [
        ({"length": 6}, (3, 3, 6, 0.5)),
        ({"length": 5}, (3, 2, 3, 0.5)),
        ({"length": 5, "flagged": ["hare"]}, (3, 2, 3, 0.5)),
        ({"length": 5, "ending": "terminated"}, (3, 2, 3, 0)),
    ],
)
def test_an_agent_that_waits_has_a_transition_for_each_turn(kwargs, last):
    length = kwargs["length"]
    actor = Actor("Turns", kwargs).collect(1 + 2 * length)
    assert actor.replay("snail", column=1) == [(0, 3, 3, 0.5), last] * 2
    assert len(actor.replay("hare")) == actor.steps == 2 * length
    assert [each.episode_return for each in actor.episodes] == [length] * 4


def test_a_game_goes_on_through_steps_in_which_nobody_acts():
    actor = Actor("Turns", {"hare_dies": True}).collect(7)
    assert actor.replay("snail", column=1) == [(0, 3, 3, 0.5), (3, 3, 6, 0.5)]
    assert actor.steps == 3


@pytest.mark.parametrize(
    ("kwargs", "error", "message"),
    [
        ({"state": 0.5}, SpaceMismatch, r"state\(\)\[0\] is 0.5, .* uint8"),
        ({"state": "1"}, SpaceMismatch, r"state\(\) does not fit"),
        ({"paid": ["Hare", "snail"]}, UserError, "reward to 'Hare', .* none to 'hare'"),
        ({"outcome": "victory"}, SpaceMismatch, "info.outcome should be .* not 'victory'"),
    ],
)
def test_what_a_game_says_is_never_silently_lost(kwargs, error, message):
    with pytest.raises(error, match=message):
        Actor("Turns", kwargs, algo={"global_state": True}).collect(7)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.nan, "NaN or infinity"),
        (-np.inf, "NaN or infinity"),
        (1e300, r"is 1e\+300"),
        ("1", "str"),
    ],
)
def test_a_loaded_policy_refuses_what_it_cannot_act_on(value, message):
    run_dir = ROOT / "tests" / "fixtures" / "run-format-2-shielded"
    with pytest.raises(UserError, match=message):
        rollcast.load_policy(run_dir, bare=True).act([value, 1])
