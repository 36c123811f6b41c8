"""The suite in benchmarks/learning, on a tiny row."""

from pathlib import Path

import pytest

from benchmarks.learning.cli import main
from benchmarks.learning.results import Job, Store
from benchmarks.learning.rows import Row, Target
from tests.lab import SMALL, sets

FLAGS = ("--in-process", *sets(SMALL | {"eval.interval": 200, "eval.episodes": 1}))
TINY = Row("tiny", "CartPole-v1", 200, seeds=1, target=Target(1), flags=FLAGS, episodes=2)


def test_a_row_is_run_once_and_reported_apart_from_other_commits(
    tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    def printed_by(*arguments: str) -> str:
        assert main([f"--out={tmp_path}", *arguments], [TINY]) == 0
        return capsys.readouterr().out

    store, job = Store(tmp_path), Job(TINY, "rollcast", 0)
    assert "seed 0: training" in printed_by()
    [result] = store.results()
    assert result.steps == result.curve[-1].steps == 200
    assert 0 < result.curve[0].seconds <= result.seconds
    assert result.best_return is not None
    assert not result.resumed
    assert not store.workspace(job).exists()

    assert "seed 0: already done\n" in printed_by()
    assert store.results() == [result]

    origin = result.origin.model_copy(update={"version": "earlier"})
    earlier = result.model_copy(update={"origin": origin, "final_return": 0.0})
    store.save(Job(TINY, "rollcast", 1), earlier)
    store.picture.unlink()
    ours, other = sorted(
        (line for line in printed_by("--report").splitlines() if line.startswith("| `tiny`")),
        key=lambda line: "earlier" in line,
    )
    assert f"| **{result.final_return:.1f}** | median ≥ 1 | yes |" in ours
    assert "| **0.0** | median ≥ 1 | **no** |" in other
    assert store.picture.read_bytes().startswith(b"\x89PNG")
