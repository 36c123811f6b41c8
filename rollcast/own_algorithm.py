"""Has a user's algorithm described, in a child process unless this one may import it."""

import json
import subprocess
import sys

from rollcast.shared.code import user_code
from rollcast.shared.code.importing import require_main_guard
from rollcast.shared.config.layers import Layer
from rollcast.shared.config.section import as_plain_data
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.process.lifecycle import child_environment, describe_exit
from rollcast.shared.storage.run_directory import RunDirectory


def describe(
    changes: Layer, run: RunDirectory | None, spec: Spec | None = None, *, here: bool
) -> Layer:
    """What to add to `changes`: the class's declaration, and its settings as it reads them.

    Raises UserError for a mistake. With a `spec`, the networks are built and checked too.
    """
    require_main_guard()  # or a script that holds the class would start children for ever
    if here:
        from rollcast.learners.user_algorithms import description

        return description.describe(changes, run, spec)

    question = {
        "changes": as_plain_data(changes),
        "run": run and str(run.path),
        "spec": spec and spec.model_dump_json(),
        "files": user_code.expected,
    }
    child = subprocess.run(
        [sys.executable, "-P", "-m", "rollcast.learners.user_algorithms"],
        input=json.dumps(question, default=str).encode(),
        stdout=subprocess.PIPE,
        env=child_environment(),
        check=False,
    )
    if not child.stdout:
        raise UserError(
            f"algo.name: the process that imported the class {describe_exit(child.returncode)}. "
            "To debug it, add --in-process."
        )
    answer: dict[str, Layer] = json.loads(child.stdout)
    if "error" in answer:
        raise UserError(answer["error"])
    return answer["layer"]
