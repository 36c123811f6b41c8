"""Counts the steps until `hillclimb` drives some distance alone, with corrections and without."""

import argparse
import itertools
import math
import tempfile
from collections import Counter
from statistics import fmean
from typing import Any

import gymnasium

import rollcast
from benchmarks.harness import machine
from rollcast.emulators.worlds.hillclimb.race import Race

GAME = "rollcast/HillClimb-v0"
_HILLS = range(1_000, 1_008)  # seeds that no training has
_NOTHING, _GAS, _BRAKE = range(3)
_AHEAD_SECONDS = 0.3
_STALLED_STEPS, _TILTED, _TOO_FAST = 15, 0.6, 14  # a second; radians; and metres a second
_TAKEOVER_STEPS = 30
_WATCHED_STEPS = 15_000  # of the run, which is about 17 minutes of play. The person then leaves.


def coming_tilt(race: Race) -> float:
    """Of the car against the ground, a moment from now. It is positive with the nose up."""
    car = race.chassis
    x = car.position.x + _AHEAD_SECONDS * car.velocity.x
    slope = math.atan2(race.hills.height(x + 2) - race.hills.height(x - 2), 4)
    return math.remainder(car.angle, math.tau) + _AHEAD_SECONDS * car.angular_velocity - slope


def persons_action(race: Race) -> int:
    """A good driver, who keeps the car level and its speed moderate."""
    if (tilt := coming_tilt(race)) > 0.3:
        return _BRAKE
    return _GAS if tilt < -0.2 or race.chassis.velocity.x < 9 else _NOTHING


class Supervised(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A script stands in for a person, and takes over for 2 s if the car stalls, tips or speeds."""

    steps: Counter[bool] = Counter()  # of all copies, by whether it had taken over

    def __init__(self) -> None:
        super().__init__(gymnasium.make(GAME))

    def reset(self, **options: Any) -> Any:
        self._stalled = self._takeover = 0
        return super().reset(**options)

    def step(self, action: Any) -> Any:
        race = self.get_wrapper_attr("race")
        is_in_danger = abs(coming_tilt(race)) > _TILTED or race.chassis.velocity.x > _TOO_FAST
        is_watching = not self._takeover and self.steps.total() < _WATCHED_STEPS
        if is_watching and (is_in_danger or self._stalled >= _STALLED_STEPS):
            self._takeover = _TAKEOVER_STEPS
        is_taken, own, before = self._takeover > 0, persons_action(race), race.distance
        *outcome, info = super().step(own if is_taken else action)
        self._takeover -= is_taken
        self.steps[is_taken] += 1
        self._stalled = 0 if race.distance > before + 0.05 else self._stalled + 1
        return *outcome, info | ({"intervene_action": own} if is_taken else {})


def distance_of(run_dir: str, step: int) -> float:
    """The mean, with nobody to help."""
    policy, distances = rollcast.load_policy(run_dir, checkpoint=step), []
    with gymnasium.make(GAME) as env:
        for seed in _HILLS:
            policy.reset()
            (seen, info), is_over = env.reset(seed=seed), False
            while not is_over:
                seen, _, terminated, truncated, info = env.step(policy.act(seen))
                is_over = terminated or truncated
            distances.append(info["distance"])
    return fmean(distances)


def reached(curve: dict[int, int], metres: float) -> int | None:
    """The first step that has the distance, if the next has it too."""
    pairs = itertools.pairwise(curve.items())
    return next((step for (step, one), (_, other) in pairs if min(one, other) >= metres), None)


def curve_of(env: object, seed: int, steps: int, metres: float) -> dict[int, int]:
    """The distance by step, until it has reached that many metres."""
    found: dict[int, int] = {}
    with tempfile.TemporaryDirectory() as folder:

        def has_reached(evaluation: rollcast.Evaluation) -> bool:
            found[evaluation.steps] = round(distance_of(folder, evaluation.steps))
            print(f"  step {evaluation.steps:,}: {found[evaluation.steps]} m", flush=True)
            return reached(found, metres) is not None

        # The run's own evaluations would have the person too, so they only mark the steps.
        marks = {"eval.interval": 5_000, "eval.episodes": 1, "eval.max_episode_steps": 1}
        options: dict[str, Any] = {"seed": seed, "steps": steps, "in_process": True, "quiet": True}
        rollcast.train(
            "hillclimb", env=env, run_dir=folder, overrides=marks, callback=has_reached, **options
        )
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--metres", type=float, nargs="+", default=[500])
    parser.add_argument("--steps", type=int, default=300_000, help="at most, as in the recipe")
    options = parser.parse_args()

    print(machine())
    for seed in options.seeds:
        for name, env in (("corrections", Supervised), ("none", GAME)):
            Supervised.steps.clear()
            curve = curve_of(env, seed, options.steps, max(options.metres))
            steps = {metres: reached(curve, metres) or "not reached" for metres in options.metres}
            print(f"seed {seed}, {name}: {steps}, {Supervised.steps[True]:,} corrected", flush=True)


if __name__ == "__main__":
    main()
