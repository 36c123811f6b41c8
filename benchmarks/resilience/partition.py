"""Cuts a Pendulum run's broker off from its learners and actors for a time, and audits the run."""

import argparse
import contextlib
import time

from benchmarks.harness import ENVS, machine, scratch_run
from benchmarks.resilience import audit
from benchmarks.resilience.network import Network

HOSTS = {"hub": "10.77.0.1", "gpu": "10.77.0.2", "farm": "10.77.0.3"}
MEMBERS = [("gpu", "learner", "critic"), ("gpu", "learner", "policy"), *[("farm", "actor")] * 2]
MEMBERS.append(("farm", "actor", "--evaluate"))
_PATIENCE = 900


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()

    print(machine())
    with contextlib.ExitStack() as stack:
        network, run = Network(HOSTS, stack), stack.enter_context(scratch_run())
        keys, episodes = run.scratch / "keys", run.directory / "episodes.csv"
        run.start("keygen", str(keys)).wait()
        run.counts.mkdir()
        flags = [f"--env={ENVS}:Numbered", f"--set=env.kwargs.folder={run.counts}", "--steps=20000"]
        flags += [f"--run-dir={run.directory}", "--bind=tcp://*:5555", f"--keys={keys}"]
        broker = run.start("broker", *flags, inside=network.hosts["hub"].inside)
        reach = f"--broker=tcp://{HOSTS['hub']}:5555", f"--keys={keys}"
        members = [run.start(*own, *reach, inside=network.hosts[at].inside) for at, *own in MEMBERS]

        def until_there_are(count: int) -> None:
            give_up = time.monotonic() + _PATIENCE
            while not episodes.exists() or episodes.read_text().count("\n") <= count:
                if broker.poll() is not None or time.monotonic() > give_up:
                    raise RuntimeError(run.output())
                time.sleep(0.1)

        until_there_are(6)  # which is past the warm-up, and before anything has been learnt
        with network.without("hub"):
            time.sleep(60 * options.minutes)
        healed, before = time.monotonic(), episodes.read_text().count("\n")
        until_there_are(before)
        print(f"The next episode ended {time.monotonic() - healed:.1f} s after the network healed.")
        print(f"exit codes: {[process.wait(_PATIENCE) for process in (broker, *members)]}")
        _, status = run.when(lambda status: True)
        print(
            f"{status.state}: acknowledged {status.env_steps:,}, resent chunks {status.duplicates}"
        )
        print(audit.require_whole(run, status.env_steps))
        print(f"return over 100 episodes: {run.score(100):.1f}")


if __name__ == "__main__":
    main()
