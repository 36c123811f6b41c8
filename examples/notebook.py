# %% [markdown]
# # rollcast in a notebook
#
# Run these cells in an editor or paste them into Jupyter, or run `python examples/notebook.py`.

# %% Define an environment. It needs no file of its own, and no registration.
import gymnasium
import numpy as np

import rollcast


class Corridor(gymnasium.Env):
    """Seven cells, with a coin in the fifth. Step left or right until you reach it."""

    observation_space = gymnasium.spaces.Discrete(7)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell, self.steps = int(self.np_random.choice([0, 1, 2, 3, 5, 6])), 0
        return self.cell, {}

    def step(self, action):
        self.cell = min(max(self.cell + (1 if action else -1), 0), 6)
        self.steps += 1
        found = self.cell == 4
        return self.cell, float(found), found, self.steps == 20, {}


# %% Train in this process. Raise `steps` and run the cell again to continue the run.
run_dir = rollcast.train(
    env=Corridor,
    algo="sac",
    steps=1_000,
    seed=0,
    run_dir="runs/corridor",
    in_process=True,
    overrides={
        "algo.hidden": [32, 32],
        "algo.batch_size": 64,
        "algo.warmup_steps": 300,
        "algo.gamma": 0.8,
        "algo.tau": 0.05,
        "algo.policy_lr": 3e-3,
        "algo.temperature": 0.05,
    },
)

# %% Ask the policy which way it goes from each cell.
policy = rollcast.load_policy(run_dir, checkpoint="latest")
print("Policy:", *("o" if cell == 4 else "<>"[policy.act(cell)] for cell in range(7)))

# %% Look at the transitions that it learnt from.
replay = rollcast.read_replay(run_dir)
print("Transitions:", len(replay["reward"]))
print("Visits to each cell:", np.bincount(replay["observation"], minlength=7))
print("Coins in the first 200 steps:", int(replay["reward"][:200].sum()))
print("Coins in the last 200 steps:", int(replay["reward"][-200:].sum()))
