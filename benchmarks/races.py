"""The tasks of `time_to_solve`, and each program's settings for them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from benchmarks.harness import ENVS
from benchmarks.learning.peer_settings import Peer
from benchmarks.peers import GROUP, SB3, SBX
from benchmarks.update_rate import LARGE_BATCHES, NATURE_DQN


@dataclass(frozen=True)
class Entry:
    """A run of rollcast's."""

    arguments: tuple[str, ...] = ()  # of `rollcast train`
    settings: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Race:
    env: str
    goal: float  # a mean return
    episodes: int  # that it is the mean of
    interval: int  # steps between the policies that are judged
    max_steps: int
    ours: Mapping[str, Entry]
    theirs: Mapping[str, tuple[str, Peer]]  # each one's library and settings


_IN_GROUPS = {"train_freq": GROUP, "gradient_steps": GROUP}

_ZOO_SAC = Peer("SAC", _IN_GROUPS | {"learning_rate": 1e-3})
_PENDULUM_LIKE_THE_PEERS = {
    "env.id": "Pendulum-v1",
    "steps": 10_000,
    "eval.episodes": 1,
    "algo.warmup_steps": 100,
    **{f"algo.{name}_lr": 1e-3 for name in ("policy", "critic", "temperature")},
}

PENDULUM = Race(
    "Pendulum-v1",
    goal=-200,
    episodes=30,
    interval=250,
    max_steps=20_000,
    ours={
        "rollcast, the peers' settings": Entry(("halfcheetah-sac",), _PENDULUM_LIKE_THE_PEERS),
        "rollcast, its recipe": Entry(("pendulum",), {"eval.episodes": 1}),
    },
    theirs={SB3: (SB3, _ZOO_SAC), SBX: (SBX, _ZOO_SAC)},
)

# A random search for each program, on seeds from 100, found none clearly better than these.
_QUICK_PPO = Peer(
    "PPO",
    {"learning_rate": 0.015, "n_steps": 32, "batch_size": 512, "n_epochs": 4, "gamma": 0.98},
    envs=16,
    has_array_envs=True,
)
_OUR_QUICK_PPO = {
    "steps": 60_000,
    "actors.envs": 16,
    "algo.rollout_steps": 512,
    "algo.batch_size": 512,
    "algo.epochs": 4,
    "algo.gamma": 0.98,
    "algo.policy_lr": 0.015,
    "algo.critic_lr": 0.015,
    "algo.lr_schedule": "constant",
    "eval.episodes": 1,
}

CARTPOLE = Race(
    "CartPole-v1",
    goal=475,
    episodes=30,
    interval=2_048,
    max_steps=200_000,
    ours={
        "rollcast, in process": Entry(("cartpole-ppo", "--in-process"), _OUR_QUICK_PPO),
        "rollcast, split": Entry(("cartpole-ppo",), _OUR_QUICK_PPO),
    },
    theirs={SB3: (SB3, _QUICK_PPO), SBX: (SBX, _QUICK_PPO)},
)

_LARGE_PPO = Peer(
    "PPO",
    {
        "learning_rate": 1e-3,
        "n_steps": LARGE_BATCHES["algo.rollout_steps"] // LARGE_BATCHES["actors.envs"],
        "batch_size": LARGE_BATCHES["algo.batch_size"],
        "n_epochs": LARGE_BATCHES["algo.epochs"],
    },
    {"net_arch": [64, 64], "activation_fn": "ReLU"},
    envs=LARGE_BATCHES["actors.envs"],
)
_OUR_LARGE_PPO = LARGE_BATCHES | {
    "steps": 2_500_000,
    "algo.policy_lr": 1e-3,
    "algo.critic_lr": 1e-3,
    "algo.lr_schedule": "constant",
    "eval.episodes": 1,
}

CARTPOLE_LARGE = Race(
    "CartPole-v1",
    goal=475,
    episodes=30,
    interval=32_768,
    max_steps=5_000_000,
    ours={"rollcast": Entry(("cartpole-ppo",), _OUR_LARGE_PPO)},
    theirs={
        SB3: (SB3, replace(_LARGE_PPO, has_array_envs=True)),
        f"{SB3}, make_vec_env": (SB3, _LARGE_PPO),
    },
)

# The quickest of five settings on seed 101. The others were within a third of it.
_CATCH_DQN = Peer(
    "DQN",
    {
        "learning_rate": 5e-4,
        "batch_size": NATURE_DQN["algo.batch_size"],
        "buffer_size": NATURE_DQN["replay.capacity"],
        "learning_starts": NATURE_DQN["algo.warmup_steps"],
        "train_freq": round(GROUP / NATURE_DQN["algo.updates_per_step"]),
        "gradient_steps": GROUP,
        "target_update_interval": 400,
        "exploration_fraction": 0.05,
    },
    network="CnnPolicy",
)
_OUR_CATCH_DQN = NATURE_DQN | {
    "env.id": f"{ENVS}:Catch",
    "env.frame_stack": 4,
    "algo.bfloat16": False,
    "steps": 20_000,
    "eval.episodes": 30,
    "stop.mean_return": 1,
}

CATCH = Race(
    "benchmarks.envs:StackedCatch-v0",
    goal=0.8,
    episodes=100,
    interval=500,
    max_steps=40_000,
    ours={"rollcast": Entry(settings=_OUR_CATCH_DQN)},
    theirs={SB3: (SB3, _CATCH_DQN)},
)

# The RL Zoo's random steps on MuJoCo, and what SBX's README recommends for SimBa.
_MUJOCO = _IN_GROUPS | {"learning_starts": 10_000}
_SIMBA = Peer(
    "SAC",
    _MUJOCO | {"gamma": 0.99},
    {"net_arch": {"pi": [128], "qf": [256, 256]}},
    network="SimbaPolicy",
    normalize=True,
    normalize_rewards=False,
)
_SMALL_CROSSQ = Peer("CrossQ", _MUJOCO, {"net_arch": [256, 256]})  # its critics' default is 1,024
_SHORT_RUN, _LONG_RUN = 50_000, 300_000  # rollcast chooses its sizes from the budget
# The algorithm and all its settings are the defaults, so it uses bfloat16 where it can.
_OUR_DEFAULT = {
    "env.id": "HalfCheetah-v5",
    "eval.episodes": 1,
    "stop.mean_return": 5_500,  # far past the goal, since one episode may be lucky
}

HALFCHEETAH = Race(
    "HalfCheetah-v5",
    goal=4_000,
    episodes=10,
    interval=2_500,
    max_steps=_LONG_RUN,
    ours={
        "rollcast, short run": Entry(settings={**_OUR_DEFAULT, "steps": _SHORT_RUN}),
        "rollcast, long run": Entry(settings={**_OUR_DEFAULT, "steps": _LONG_RUN}),
    },
    theirs={
        f"{SB3}'s SAC": (SB3, Peer("SAC", _MUJOCO)),
        f"{SBX}'s SAC": (SBX, Peer("SAC", _MUJOCO)),
        f"{SBX}'s CrossQ": (SBX, Peer("CrossQ", _MUJOCO)),
        f"{SBX}'s small CrossQ": (SBX, _SMALL_CROSSQ),
        f"{SBX}'s SimBa": (SBX, _SIMBA),
    },
)

RACES = {
    "pendulum": PENDULUM,
    "cartpole": CARTPOLE,
    "cartpole-large": CARTPOLE_LARGE,
    "catch": CATCH,
    "halfcheetah": HALFCHEETAH,
}
