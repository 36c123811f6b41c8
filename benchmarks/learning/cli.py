"""Trains rollcast and Stable-Baselines3 on each row, and scores each run's final policy.

Finished runs are skipped, so after Ctrl-C the same command continues.
"""

import argparse
import importlib.util
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import machine
from benchmarks.learning import plot, series, suite, table
from benchmarks.learning.results import PROGRAMS, Store
from benchmarks.learning.rows import Row


def main(arguments: Sequence[str], rows: Sequence[Row]) -> int:
    """Returns the exit status, which is 1 if a run failed. A missed target is not a failure."""
    by_name = {row.name: row for row in rows}
    parser = _parser(list(by_name))
    options = parser.parse_args(arguments)
    chosen = [by_name[name] for name in dict.fromkeys(options.row or by_name)]
    programs = options.program or PROGRAMS
    store = Store(options.out)

    if options.report:
        _report(chosen, store)
        return 0

    # As in `rollcast train`, the last value of a key wins. Their order makes no other difference.
    sets = tuple(f"{key}={value}" for key, value in sorted(dict(options.set).items()))
    jobs = suite.jobs(chosen, programs, options.seed, sets)
    needs_peer = any(job.program == "sb3" for job in jobs)
    if needs_peer and not importlib.util.find_spec("stable_baselines3"):
        parser.error("Stable-Baselines3 is missing. Install `.[bench]`, or use --program rollcast.")

    print(machine(), flush=True)
    failed = suite.run(jobs, store, keep=options.keep, redo_stale=options.redo_stale)
    _report(chosen, store)
    for job in failed:
        print(f"Failed: {job}")
    return 1 if failed else 0


def _report(rows: Sequence[Row], store: Store) -> None:
    found = series.by_row(rows, store.results())
    if not found:
        print(f"There are no results in {store.folder}.")
        return
    print(f"\n{table.markdown(found)}\n")
    plot.draw(found, store.picture)
    print(f"The curves are in {store.picture}.")


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value.strip()


def _parser(names: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.learning", description=__doc__, epilog=f"Rows: {', '.join(names)}."
    )
    add = parser.add_argument
    add("--row", choices=names, action="append", metavar="ROW", help="default: all")
    add("--program", choices=PROGRAMS, action="append", help="default: both")
    add("--seed", type=int, action="append", help="default: each row's own, from 0")
    add(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a setting of rollcast's; its results are stored and reported apart",
    )
    add("--out", type=Path, default="runs/benchmarks", metavar="DIR", help="default: %(default)s")
    add("--keep", action="store_true", help="keep run directories once they are scored")
    add("--redo-stale", action="store_true", help="repeat runs whose code or row has changed")
    add("--report", action="store_true", help="train nothing: report the results that exist")
    return parser
