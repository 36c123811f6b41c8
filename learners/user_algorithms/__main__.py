"""The child that describes a user's algorithm: a question on stdin, and its answer on stdout."""

import json
import os
import signal
import sys

from rollcast.shared.code import user_code
from rollcast.shared.data.spec import Spec
from rollcast.shared.errors import UserError
from rollcast.shared.process.lifecycle import die_with_parent, exit_now
from rollcast.shared.storage.run_directory import RunDirectory


def main() -> None:
    die_with_parent(signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from rollcast.learners.user_algorithms.description import describe

    question = json.load(sys.stdin)
    user_code.expect(question["files"])
    run = RunDirectory(question["run"]) if question["run"] else None
    spec = Spec.model_validate_json(question["spec"]) if question["spec"] else None
    with os.fdopen(os.dup(sys.stdout.fileno()), "w") as reply:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # for whatever the user's file prints
        try:
            json.dump({"layer": describe(question["changes"], run, spec)}, reply)
        except UserError as error:
            json.dump({"error": str(error)}, reply)
    exit_now(0)


if __name__ == "__main__":
    main()
