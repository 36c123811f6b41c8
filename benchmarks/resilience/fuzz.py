"""Fuzzes one of rollcast's parsers with atheris. A finding is saved among the tests' fixtures."""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import atheris

FINDINGS = Path(__file__).parents[2] / "tests" / "fixtures" / "fuzzing"


def main() -> None:
    with atheris.instrument_imports(include=["rollcast"]):
        from benchmarks.resilience.parsers import PARSERS

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parser", choices=PARSERS)
    parser.add_argument("--seconds", type=int, default=300)
    options = parser.parse_args()

    logging.disable()  # damage is warned of
    chosen, corpus = PARSERS[options.parser], Path(tempfile.gettempdir(), f"fuzz-{options.parser}")
    corpus.mkdir(exist_ok=True)  # it is kept, so that the next run goes on from there
    for number, sample in enumerate(chosen.samples()):
        (corpus / f"sample-{number}").write_bytes(sample)
    flags = [f"-max_total_time={options.seconds}", "-timeout=10", "-print_final_stats=1"]
    flags.append(f"-artifact_prefix={FINDINGS}/{options.parser}-")
    atheris.Setup([sys.argv[0], *flags, str(corpus)], chosen.parse)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
