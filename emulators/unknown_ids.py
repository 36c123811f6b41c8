"""Says how to get an environment whose id is not registered."""

import importlib.util
import re

from rollcast.shared.code import user_code
from rollcast.shared.errors import UserError, how_to_install

_FORMS = "a Gymnasium or PettingZoo id, package.module:factory or path/to/file.py:factory"

# Ids that a well-known package registers as it is imported: its module, and what installs that.
_PACKAGES = {
    r"\w+NoFrameskip-v\d": ("ale_py", "ale-py"),
    r"(Fetch|Hand(Reach|Manipulate)|Adroit|(Point|Ant)Maze_|FrankaKitchen).*": (
        "gymnasium_robotics",
        "gymnasium-robotics",
    ),
    r"(highway|merge|roundabout|parking|intersection|racetrack)-.*": ("highway_env", "highway-env"),
    r"Panda\w+-v\d": ("panda_gym", "panda-gym"),
    r"BabyAI-.*": ("minigrid", "minigrid"),
    r"MiniWorld-.*": ("miniworld", "miniworld"),
    r"popgym-.*": ("popgym", "popgym"),
    r"Vizdoom.*": ("vizdoom.gymnasium_wrapper", "vizdoom"),
    r"FlappyBird-.*": ("flappy_bird_gymnasium", "flappy-bird-gymnasium"),
}


def refusal(env_id: str, known: list[str]) -> UserError:
    return UserError(f"env.id: unknown environment {env_id!r}. {_advice(env_id, known)}")


def _advice(env_id: str, known: list[str]) -> str:
    for pattern, (module, distribution) in _PACKAGES.items():
        if re.fullmatch(pattern, env_id):
            install = "" if _is_installed(module) else f"{how_to_install(distribution)} "
            return f"{module} registers such ids. {install}Name it too: --env {module}:{env_id}"
    namespace = env_id.rpartition("/")[0]
    is_new = not any(each.startswith(f"{namespace}/") for each in known)
    if is_new and namespace.isidentifier() and _is_installed(namespace):
        return f"If {namespace} registers it, name that too: --env {namespace}:{env_id}"
    return (
        f"{user_code.suggest(env_id, known) or f'Give {_FORMS}.'} If importing a package "
        f"registers it, install that and name it too, as in --env my_package:{env_id:.80}"
    )


def _is_installed(module: str) -> bool:
    return importlib.util.find_spec(module.partition(".")[0]) is not None
