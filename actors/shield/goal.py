"""A user's function from an observation to a number, such as its distance from the goal."""

import numpy as np

from rollcast.shared.code import user_code
from rollcast.shared.config.schema import Config
from rollcast.shared.data.spaces import ObservationCodec
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.errors import UserError
from rollcast.shared.records import Array


class GoalFunction:
    def __init__(self, path: str, spec: PolicySpec, key: str) -> None:
        self._path, self._key = path, key
        self._function = user_code.find(path, key)
        self._codec = ObservationCodec(spec.observation)

    def __call__(self, observations: Array) -> Array:
        with user_code.blamed(self._path, self._key):
            answers = [self._function(each) for each in self._codec.own(observations)]
        return np.array([self._number(answer) for answer in answers])

    def _number(self, answer: object) -> float:
        if isinstance(answer, float):
            return answer
        array = np.asarray(answer, object)
        if array.size != 1 or not isinstance(array.item(), int | float | np.number | np.bool_):
            raise UserError(f"{self._key}: {self._path} returned {answer!r:.80}, not a number.")
        return float(array.item())


def goals_of(config: Config, spec: Spec) -> dict[str, GoalFunction]:
    """For each policy, whether a last observation is at the goal."""
    path = config.calf.goal
    return {
        name: GoalFunction(path, own, "calf.goal") for name, own in spec.policies.items() if path
    }
