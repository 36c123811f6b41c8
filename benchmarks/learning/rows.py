"""What the suite trains, and the target that each row is held to."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks import peers
from benchmarks.learning import peer_settings as zoo
from benchmarks.learning.peer_settings import Peer


@dataclass(frozen=True)
class Target:
    """The final return that the median seed must reach, or every seed."""

    at_least: float
    every_seed: bool = False
    seconds: float = math.inf  # that each run may take

    def is_met(self, returns: Sequence[float], seconds: Sequence[float]) -> bool:
        judged = min(returns) if self.every_seed else statistics.median(returns)
        return judged >= self.at_least and max(seconds) <= self.seconds

    def __str__(self) -> str:
        within = f", each within {self.seconds:g} s" if self.seconds < math.inf else ""
        return f"{'all' if self.every_seed else 'median'} ≥ {self.at_least:,g}{within}"


@dataclass(frozen=True)
class Row:
    name: str
    env: str = ""  # or a recipe's own
    steps: int | None = None  # or a recipe's own
    seeds: int = 3
    target: Target | None = None
    peer: Peer | None = None
    flags: tuple[str, ...] = ()  # further arguments of `rollcast train`
    episodes: int = 100  # over which a policy is scored
    milestone: float | None = None  # report when evaluations first pass this return
    time_limit: float = math.inf  # seconds after which training is stopped and scored
    peer_row: "Row | None" = None  # another row, whose peer runs serve this one too

    @property
    def arguments(self) -> list[str]:
        env = [f"--env={self.env}"] if self.env else []
        steps = [f"--steps={self.steps}"] if self.steps else []
        return [*self.flags, *env, *steps]


def _default(
    env: str,
    steps: int,
    seeds: int,
    target: Target | None,
    peer: Peer | None = None,
    episodes: int = 100,
) -> Row:
    """No algorithm or setting is named."""
    return Row(env, env, steps, seeds, target, peer, episodes=episodes)


def _recipe(name: str, seeds: int) -> Row:
    return Row(name, seeds=seeds, flags=(name,))


def _named(
    name: str, env: str, steps: int, seeds: int, peer: Peer | None = None, episodes: int = 100
) -> Row:
    """The name starts with the algorithm's."""
    flags = (f"--algo={name.partition('-')[0]}",)
    return Row(name, env, steps, seeds, peer=peer, flags=flags, episodes=episodes)


def _ppo(env: str, published: float, peer: Peer, episodes: int) -> Row:
    """The target is what CleanRL's documentation gives for its PPO, on the task's v4."""
    row = _named(f"ppo-{env.partition('-')[0].lower()}", env, 1_000_000, 2, peer, episodes)
    return replace(row, target=Target(published))


_CARTPOLE = _default("CartPole-v1", 50_000, 5, Target(475, every_seed=True), zoo.DQN_CARTPOLE)
_HALFCHEETAH = replace(
    _default("HalfCheetah-v5", 50_000, 3, Target(5_500), zoo.SAC_DEFAULTS, episodes=10),
    milestone=2_637,  # Stable-Baselines3's median at 50,000 steps, with the paper's settings
)

# Quick rows come first, so that a short sitting finishes some.
_DEFAULTS = (
    _default("Pendulum-v1", 10_000, 5, Target(-180, every_seed=True, seconds=90), zoo.SAC_PENDULUM),
    _CARTPOLE,
    _default("InvertedPendulum-v5", 20_000, 5, Target(1_000, every_seed=True), zoo.SAC_DEFAULTS),
    _default("Acrobot-v1", 100_000, 3, Target(-85), zoo.DQN_ACROBOT_AND_LANDER),
    _default("LunarLander-v3", 100_000, 3, Target(200), zoo.DQN_ACROBOT_AND_LANDER),
    _default("LunarLanderContinuous-v3", 50_000, 3, Target(200), zoo.SAC_LANDER),
    _HALFCHEETAH,
    replace(
        _HALFCHEETAH,
        name="HalfCheetah-v5-in-process",
        flags=("--in-process",),
        peer=None,
        peer_row=_HALFCHEETAH,
    ),
    _default("Hopper-v5", 50_000, 2, Target(1_104), zoo.SAC_DEFAULTS, episodes=30),
    _default("Walker2d-v5", 50_000, 2, Target(690), zoo.SAC_DEFAULTS, episodes=30),
    _default("Ant-v5", 50_000, 2, Target(747), zoo.SAC_DEFAULTS, episodes=30),
    # The RL Zoo has no settings for MinAtar, and its Atari settings are for other ids than v5.
    _default("MinAtar/Breakout-v1", 500_000, 2, Target(9)),
    _default("MinAtar/Asterix-v1", 500_000, 2, Target(7)),
    _default("MinAtar/SpaceInvaders-v1", 500_000, 2, Target(33)),
    replace(_default("ALE/Pong-v5", 10_000_000, 1, None, episodes=10), time_limit=2 * 3600),
)

_RECIPES = (
    _recipe("pendulum", 1),
    _recipe("pendulum-td3", 3),
    _recipe("pendulum-ppo", 3),
    _recipe("cartpole-ppo", 3),
    _recipe("cartpole-sac", 3),
    _recipe("lunarlander", 1),
    # What the split costs in samples: both programs have the same settings.
    Row(
        "sac-paper",
        steps=50_000,
        peer=Peer("SAC", recipe=peers.PAPER_RECIPE),
        flags=(peers.PAPER_RECIPE,),
        episodes=10,
    ),
)

_NAMED_ALGORITHMS = (
    _named("sac-pendulum", "Pendulum-v1", 20_000, 3, zoo.SAC_PENDULUM),
    _named("sac-units", "benchmarks.envs:pendulum_in_other_units", 20_000, 1),
    _named("sac-inverted-pendulum", "InvertedPendulum-v5", 50_000, 2, zoo.SAC_DEFAULTS),
    replace(_named("sac-cartpole", "CartPole-v1", 50_000, 3), peer_row=_CARTPOLE),
    _named("td3-pendulum", "Pendulum-v1", 20_000, 3, zoo.TD3_PENDULUM),
    _named("ppo-cartpole", "CartPole-v1", 100_000, 3, zoo.PPO_CARTPOLE),
    _ppo("HalfCheetah-v5", 1_443, zoo.PPO_HALFCHEETAH, episodes=10),
    _ppo("Hopper-v5", 2_383, zoo.PPO_HOPPER, episodes=30),
    _ppo("Walker2d-v5", 2_288, zoo.PPO_WALKER, episodes=30),
)

_REPEAT_PREVIOUS = Row(
    "repeat-previous",
    "popgym:popgym-RepeatPreviousEasy-v0",
    50_000,
    seeds=1,
    target=Target(0.9),
    flags=("--set=algo.memory=gru",),
)

_WITH_MEMORY = (
    replace(_recipe("cartpole-memory", 3), target=Target(475, every_seed=True)),
    replace(_recipe("cartpole-memory-ppo", 3), target=Target(475, every_seed=True)),
    replace(_recipe("pendulum-memory", 3), target=Target(-220, every_seed=True)),
    replace(_recipe("pendulum-memory-ppo", 3), target=Target(-220, every_seed=True)),
    _REPEAT_PREVIOUS,
    # Each answer is paid at once, so later rewards only add noise to its value.
    replace(
        _REPEAT_PREVIOUS,
        name="repeat-previous-short-horizon",
        steps=5_000,
        seeds=3,
        flags=(*_REPEAT_PREVIOUS.flags, "--set=algo.gamma=0.5", "--set=algo.n_step=1"),
    ),
)

_WITH_MASKS = (
    Row("seventy-doors", "benchmarks.envs:SeventyDoors", 5_000, target=Target(90)),
    _recipe("golf", 3),
)

ROWS = (*_DEFAULTS, *_WITH_MEMORY, *_WITH_MASKS, *_RECIPES, *_NAMED_ALGORITHMS)
