"""Which class is opened, and which environments are refused."""

import functools
import sys
from types import SimpleNamespace

import gymnasium
import pytest
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from rollcast.emulators.opening import open_batch
from rollcast.emulators.simulator import resources
from rollcast.emulators.simulator.messages import Owner
from rollcast.emulators.simulator.resources import Resources
from rollcast.shared.config import layers
from rollcast.shared.config.schema import EnvSettings
from rollcast.shared.errors import UserError
from tests.owners import Plain


@pytest.fixture
def opened(monkeypatch):
    held = Resources()

    def open_(make):
        monkeypatch.setitem(sys.modules, "made_here", SimpleNamespace(make=lambda: make()))
        return open_batch(layers.resolve({"env.id": "made_here:make"}), 1, resources=held)

    yield open_
    held.close()


class Whitened(wrappers.NormalizeObservation):
    pass


class Holder(Plain):
    def __init__(self):
        self._levels = {"first": wrappers.NormalizeReward(Plain())}


def normalized():
    return wrappers.TimeLimit(wrappers.NormalizeObservation(Plain()), 5)


def frozen():
    env = wrappers.NormalizeObservation(Plain())
    env.update_running_mean = False
    return env


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (normalized, "NormalizeObservation"),
        (lambda: Whitened(Plain()), r"Whitened \(a NormalizeObservation\)"),
        (Holder, "NormalizeReward"),
        (lambda: wrappers.vector.NormalizeObservation(SyncVectorEnv([Plain])), "NormalizeObs"),
        (lambda: wrappers.vector.NormalizeReward(SyncVectorEnv([Plain])), "NormalizeReward"),
        (lambda: SyncVectorEnv([frozen, normalized]), "NormalizeObservation"),
        (lambda: AsyncVectorEnv([normalized]), "NormalizeObservation"),
    ],
)
def test_running_statistics_in_a_wrapper_are_refused_by_name(opened, make, name):
    with pytest.raises(UserError, match=f"{name}.*algo.normalize_observations"):
        opened(make)


@pytest.mark.parametrize("make", [frozen, lambda: AsyncVectorEnv([frozen])])
def test_fixed_statistics_are_accepted(opened, make):
    assert opened(make).size == 1


@pytest.mark.parametrize(("envs", "expected"), [(1, "single"), (4, "vector")])
def test_any_number_of_copies_are_of_the_class_that_the_actors_step(monkeypatch, envs, expected):
    made = []

    def single():
        made.append("single")
        return Plain()

    def vector(num_envs):
        made.append("vector")
        return SyncVectorEnv([Plain] * num_envs)

    spec = gymnasium.envs.registration.EnvSpec("Both-v0", single, vector_entry_point=vector)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    config = layers.resolve({"env.id": spec.id, "actors.envs": envs})
    for count in (1, 4):
        open_batch(config, count)
    assert set(made) == {expected}


def test_a_worker_id_that_is_registered_or_bound_is_kept(monkeypatch, opened):
    given = []

    def numbered(worker_id=0):
        given.append(worker_id)
        return Plain()

    spec = gymnasium.envs.registration.EnvSpec("Numbered-v0", numbered, kwargs={"worker_id": 77})
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    open_batch(layers.resolve({"env.id": spec.id}), 1)
    opened(functools.partial(numbered, worker_id=78))
    assert given == [77, 78]


def test_only_further_actors_of_its_run_may_join_a_robots_driver(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for patience in ("CLOSING_SECONDS", "HURRIED_SECONDS", "_MARGIN_SECONDS"):
        monkeypatch.setattr(resources, patience, 0)
    robot, run = EnvSettings(id="robot:make", realtime=True), str(tmp_path)
    driver = Resources(Owner(run_id=run, name="actor-0"))
    driver.wait_for_turn(robot, is_numbered=False)
    Resources(Owner(run_id=run, name="actor-1")).wait_for_turn(robot, is_numbered=False)
    Resources().wait_for_turn(robot, is_numbered=True)
    for _ in range(2):  # a library's own id is a simulator
        Resources().wait_for_turn(EnvSettings(realtime=True), is_numbered=False)

    def is_refused(member):
        with pytest.raises(UserError, match="another copy of robot:make is open"):
            Resources(member).wait_for_turn(robot, is_numbered=False)

    is_refused(None)
    is_refused(Owner(run_id=run, name="actor-0"))
    is_refused(Owner(run_id=f"other than {run}", name="actor-0"))
    driver.close()  # its process, which has the lock, is not gone yet
    is_refused(Owner(run_id=run, name="actor-2"))
