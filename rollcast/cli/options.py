"""The arguments that several subcommands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rollcast.shared.process import variables


class Site(StrEnum):
    LOCAL = "local"
    RAY = "ray"


Source = Annotated[
    str | None,
    Argument(metavar="[CONFIG|RECIPE]", help="A TOML, YAML or JSON file, or a recipe's name."),
]
Env = Annotated[
    str | None,
    Option(
        "--env", metavar="ENV", help="A registered id, package.module:factory or file.py:factory."
    ),
]
Algo = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="flashsac, dqn, sac, td3, ppo or file.py:Class. The default fits the actions.",
    ),
]
# Numbers arrive as text, so that the config's own rules read them: 1e6 is a number of steps.
Actors = Annotated[str | None, Option(metavar="N", help="How many actors to start.")]
Steps = Annotated[str | None, Option(metavar="N", help="Training steps in the whole run.")]
Seed = Annotated[str | None, Option(metavar="N", help="The seed of every random stream.")]
RunDir = Annotated[
    Path | None,
    Option(
        metavar="DIR", help="The run directory. If it already holds a run, that run is continued."
    ),
]
Init = Annotated[
    Path | None,
    Option(metavar="RUN_DIR", help="Start from that run's policy, or a pretrained one."),
]
Demos = Annotated[
    Path | None, Option(metavar="PATH", help="Mix these demonstrations into each batch.")
]
Bind = Annotated[
    str | None,
    Option(
        metavar="ENDPOINT", help="Listen on tcp://HOST:PORT or ipc://PATH, not a private socket."
    ),
]
Http = Annotated[str | None, Option(metavar="HOST:PORT", help="Serve Prometheus metrics here.")]
Dashboard = Annotated[str | None, Option(metavar="HOST:PORT", help="Serve the dashboard here.")]
OnDevice = Annotated[
    str, Option("--device", metavar="DEVICE", help="auto, cpu, cuda, cuda:N or mps.")
]
OnDevices = Annotated[
    str,
    Option(
        "--device",
        metavar="DEVICE,...",
        help="Where learners train: auto, cpu, cuda, cuda:N or mps. A list is shared among them.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Set a config key, such as algo.gamma=0.98."),
]
Keys = Annotated[Path | None, Option(metavar="DIR", help="A folder from `rollcast keygen`.")]
RoleKeys = Annotated[
    Path | None,
    Option(metavar="DIR", envvar=variables.KEYS, help="A folder from `rollcast keygen`."),
]
On = Annotated[Site, Option(case_sensitive=False, help="Where learners and actors run.")]
RayAddress = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="The Ray cluster's head node. Without it, Ray finds a cluster or starts one.",
    ),
]
Run = Annotated[Path | None, Argument(metavar="[RUN_DIR]", help="The run directory.")]
OrBroker = Annotated[
    str | None,
    Option(
        metavar="ENDPOINT",
        help=f"The broker's address, in place of RUN_DIR. With neither, ${variables.BROKER}.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Profile = Annotated[
    str, Argument(metavar="PROFILE", help="A game's profile: a name, such as hcr2, or a folder.")
]
Images = Annotated[
    list[str],
    Argument(metavar="IMAGE...", help="Screenshots, or adb:SERIAL for a device's screen."),
]
AcceptEnvChange = Annotated[
    bool,
    Option(
        "--accept-env-change",
        help="Go on although the environment's code or kwargs have changed. Replay is kept.",
    ),
]
