"""Who may say what to the broker."""

from rollcast.shared.protocol import wire
from rollcast.shared.records import Role
from rollcast.shared.transport.keys import Holder

_LEARNERS: tuple[Role, ...] = ("critic", "policy", "both")
_MEMBERS: tuple[Role, ...] = ("actor", "evaluator", *_LEARNERS)

# The roles that each key may join as.
ROLES: dict[Holder, tuple[Role, ...]] = {"actor": ("actor", "evaluator"), "learner": _LEARNERS}

# Messages that need no membership, and the keys that may send them.
OPEN: dict[type[wire.Message], tuple[Holder, ...]] = {
    wire.Hello: ("actor", "learner"),
    wire.AskStatus: ("actor", "learner", "operator"),
    wire.AskProfile: ("actor", "learner", "operator"),
    wire.FetchPolicies: ("actor", "learner", "operator"),
    wire.Control: ("operator",),
    wire.ResetProfile: ("operator",),
    wire.Watch: ("operator",),
    wire.Command: ("operator",),
    wire.ScaleActors: ("operator",),
    wire.Fail: ("learner", "operator"),
}

# Messages from members, and the roles that may send them.
MEMBERS_ONLY: dict[type[wire.Message], tuple[Role, ...]] = {
    wire.Heartbeat: _MEMBERS,
    wire.Goodbye: _MEMBERS,
    wire.AskCredit: ("actor",),
    wire.Push: ("actor",),
    wire.AskLeague: ROLES["actor"],
    wire.AskEvaluation: ROLES["actor"],  # an actor evaluates if it has tabs or a robot
    wire.Scores: ROLES["actor"],
    wire.FetchGame: ROLES["actor"],
    wire.AskDevices: ROLES["actor"],
    wire.SaveFrame: ROLES["actor"],
    wire.Show: ROLES["actor"],
    wire.SaveDemonstration: ROLES["actor"],
    wire.AskStart: _LEARNERS,
    wire.FetchBundle: _LEARNERS,
    wire.Report: _LEARNERS,
    wire.FetchWeights: _LEARNERS,
    wire.AskSnapshot: _LEARNERS,
}


def refusal(message: wire.Message, key: Holder | None, role: Role | None) -> wire.Refused | None:
    """`key` is None if the run has no keys, and `role` if the sender has not joined."""
    kind = type(message)
    if kind in OPEN:
        if key and key not in OPEN[kind]:
            return _forbidden(f"the {key}'s key may not send {kind.tag}")
        if key and isinstance(message, wire.Hello) and message.role not in ROLES[key]:
            return _forbidden(f"the {key}'s key may not join as {message.role}")
        return None
    if kind not in MEMBERS_ONLY:
        return wire.Refused(why="malformed", detail=f"only a broker sends {kind.tag}")
    if role is None:
        return wire.Refused(why="stranger", detail="say Hello first")
    if role not in MEMBERS_ONLY[kind]:
        return _forbidden(f"the role {role} may not send {kind.tag}")
    return None


def _forbidden(detail: str) -> wire.Refused:
    return wire.Refused(why="forbidden", detail=detail)
