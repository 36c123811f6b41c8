"""What every role knows of an algorithm without importing it, and the table of built-in ones."""

from collections.abc import Collection, Mapping
from pathlib import PurePath
from typing import Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, JsonValue
from pydantic_core import to_jsonable_python

from rollcast.shared.config.algo_settings import (
    CommonSettings,
    DqnSettings,
    FlashSacSettings,
    OffPolicySettings,
    OnPolicySettings,
    PpoSettings,
    SacSettings,
    Td3Settings,
)
from rollcast.shared.config.section import Section
from rollcast.shared.data.artefact import Architecture
from rollcast.shared.data.spec import PolicySpec, Spec
from rollcast.shared.errors import UserError
from rollcast.shared.records import PARTS, PartName

DEFAULT = "flashsac"  # until the spaces are known

# Settings that stored weights depend on.
STRUCTURE = (
    "hidden",
    "torso",
    "cnn",
    "encoder",
    "attention_width",
    "attention_layers",
    "memory",
    "memory_width",
    "normalize_observations",
    "scaling",
)

Data = Literal["replay", "rollouts"]
BASE_SETTINGS: dict[Data, type[CommonSettings]] = {
    "replay": OffPolicySettings,
    "rollouts": OnPolicySettings,
}


class Declaration(Section):
    """What an algorithm's class declares, as plain data."""

    data: Data  # how the broker feeds it
    # By the learner that trains each. The last one publishes the policy.
    parts: tuple[PartName, ...] = Field(min_length=1, max_length=len(PARTS))
    heads: dict[str, str]  # for each kind of action space that it can choose in
    settings: dict[str, str]  # the line of help of each one that it adds
    defaults: dict[str, JsonValue]
    fine_tuning: dict[str, JsonValue]
    follows: dict[str, str]

    @classmethod
    def of(
        cls,
        settings: type[CommonSettings],
        data: Data,
        heads: Mapping[str, str],
        parts: Collection[str] = PARTS,
    ) -> Self:
        """A single part is the critic learner's, whatever its name."""
        inherited, fields = BASE_SETTINGS[data].model_fields, settings.model_fields
        own = {name: field for name, field in fields.items() if name not in inherited}
        defaults = {
            f"algo.{name}": field.get_default(call_default_factory=True)
            for name, field in fields.items()
            if not field.is_required() and (name in own or field.default != inherited[name].default)
        }
        defaults.pop("algo.name", None)
        return cls(
            data=data,
            parts=PARTS[: len(parts)],
            heads=dict(heads),
            settings={name: field.description or "" for name, field in own.items()},
            defaults=to_jsonable_python({**defaults, **settings.defaults}),
            fine_tuning=to_jsonable_python(dict(settings.fine_tuning)),
            follows=dict(settings.follows),
        )

    @property
    def keys(self) -> list[str]:
        """Of its `[algo]` section."""
        return [*BASE_SETTINGS[self.data].model_fields, *self.settings]

    @property
    def extras(self) -> tuple[str, ...]:
        """What each row must say of the policy that chose its action."""
        return ("log_pi", "version") if self.data == "rollouts" else ()


class Declared(CommonSettings):
    """Stands in for the settings class of a user's algorithm, which only learners import."""

    model_config = ConfigDict(extra="allow")

    declaration: Declaration


class DeclaredOffPolicy(OffPolicySettings, Declared):
    pass


class DeclaredOnPolicy(OnPolicySettings, Declared):
    pass


STAND_INS: dict[Data, type[Declared]] = {"replay": DeclaredOffPolicy, "rollouts": DeclaredOnPolicy}


class BuiltIn(NamedTuple):
    path: str  # of its class, which only learners import
    settings: type[CommonSettings]
    declaration: Declaration


def _built_in(
    path: str,
    settings: type[CommonSettings],
    data: Data,
    parts: Collection[str] = PARTS,
    **heads: str,
) -> BuiltIn:
    declaration = Declaration.of(settings, data, heads, parts)
    return BuiltIn(f"rollcast.learners.algorithms.{path}", settings, declaration)


# In order of preference.
ALGORITHMS = {
    "flashsac": _built_in(
        "flashsac:FlashSac",
        FlashSacSettings,
        "replay",
        Box="bounded_gaussian",
        Hybrid="bounded_gaussian",
    ),
    "dqn": _built_in("dqn:Dqn", DqnSettings, "replay", ["critic"], Discrete="quantiles"),
    "sac": _built_in("sac:Sac", SacSettings, "replay", Box="gaussian", Discrete="categorical"),
    "td3": _built_in("td3:Td3", Td3Settings, "replay", Box="deterministic"),
    "ppo": _built_in(
        "ppo:Ppo",
        PpoSettings,
        "rollouts",
        Box="clipped",
        Discrete="categorical",
        MultiDiscrete="categorical",
        MultiBinary="categorical",
        Hybrid="clipped",
    ),
}


def is_path(name: object) -> bool:
    """Whether this `algo.name` is a user's class."""
    return isinstance(name, str) and ":" in name


def declaration_of(settings: CommonSettings) -> Declaration:
    if isinstance(settings, Declared):
        return settings.declaration
    return ALGORITHMS[settings.name].declaration


def title_of(name: str) -> str:
    """An algorithm's name in a sentence."""
    if is_path(name):
        return name.rpartition(":")[2]
    return "FlashSAC" if name == "flashsac" else name.upper()


def is_same_structure(one: object, other: object) -> bool:
    """For values of those settings, and for algorithms and heads. Their files may have moved."""
    if isinstance(one, str) and isinstance(other, str):
        return PurePath(one).name == PurePath(other).name
    return one == other


def fitting(spec: Spec) -> list[str]:
    """The built-in algorithms that can choose this environment's actions, the default first."""
    kinds = {policy.action.kind for policy in spec.policies.values()}
    return [name for name, each in ALGORITHMS.items() if kinds <= each.declaration.heads.keys()]


def require_fit(settings: CommonSettings, spec: Spec, policy: str) -> None:
    """Refuse settings that this policy's actions rule out."""
    kind = spec.policies[policy].action.kind
    if kind not in declaration_of(settings).heads:
        raise UserError(
            f"algo.name: {settings.name} cannot choose this environment's {kind} "
            f"actions. Use {_one_of(fitting(spec))}."
        )
    settings.require_fit(spec.policies[policy])


def _one_of(names: list[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def architecture_for(settings: CommonSettings, spec: PolicySpec) -> Architecture:
    architecture = Architecture(
        spec=spec,
        encoder="composite" if settings.encoder == "auto" else settings.encoder,
        head=declaration_of(settings).heads[spec.action.kind],
        **settings.model_dump(include={*STRUCTURE, "log_std_bounds"} - {"encoder"}),
    )
    if settings.encoder == "auto" and not (architecture.convolved or spec.sets):
        architecture.encoder = "flat"
    return architecture


def built_in_modules() -> list[str]:
    """Those of the built-in algorithms, for a fork server to import beforehand."""
    return [algorithm.path.partition(":")[0] for algorithm in ALGORITHMS.values()]
