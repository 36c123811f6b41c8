"""What users write besides environments: scripted policies and an encoder."""

import numpy as np


def balance(observation):
    """For CartPole."""
    print("a script's own chatter")
    return int(observation @ [0.1, 0.5, 10, 2] > 0)


def rock(observation):
    """For MountainCarContinuous: push the way that the car is rolling."""
    return [0.9 if observation[1] >= 0 else -0.9]


class Countdown:
    def reset(self):
        self._left = 4

    def act(self, observation):
        self._left -= 1
        return np.float32([self._left / 4])


def two_numbers(observation):
    return [0, 0]


def broken(observation):
    return observation["key"]


def encoder(shapes):
    """For tests/envs.py's Marked."""
    from torch import nn

    class Sum(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Sequential(nn.Linear(shapes["things"][1], 16), nn.ReLU())

        def forward(self, observation):
            mask = observation["things_mask"].unsqueeze(2)
            return (self.embed(observation["things"].clamp(-1, 1)) * mask).sum(dim=1)

    return Sum()
