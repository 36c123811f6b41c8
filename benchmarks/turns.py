"""Runs contestants in turn, so that a machine's moods fall on all alike, and compares them."""

import statistics
from collections.abc import Callable, Mapping

Contestant = Callable[[int], float]  # from the round's number, which suits a seed


def in_turns(
    contestants: Mapping[str, Contestant], rounds: int, unit: str, *, first: int = 0
) -> dict[str, list[float]]:
    results: dict[str, list[float]] = {name: [] for name in contestants}
    for number in range(first, first + rounds):
        for name, contestant in contestants.items():
            results[name].append(contestant(number))
            print(f"  round {number + 1}, {name}: {results[name][-1]:,.2f}", flush=True)
    for name, values in results.items():
        spread = f"{min(values):,.2f} to {max(values):,.2f}"
        print(f"{name}: {statistics.median(values):,.2f} {unit} ({spread})", flush=True)
    return results


def compare(results: Mapping[str, list[float]], above: str, below: str) -> None:
    ratio = statistics.median(results[above]) / statistics.median(results[below])
    rounds = [a / b for a, b in zip(results[above], results[below], strict=True)]
    spread = f"{min(rounds):.2f} to {max(rounds):.2f} by round"
    print(f"{above} / {below}: {ratio:.2f} ({spread})", flush=True)
