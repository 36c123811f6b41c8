"""A pool of past policies, a file for each, named for its step."""

import logging
from pathlib import Path

from rollcast.shared.errors import Malformed
from rollcast.shared.protocol.league import Past
from rollcast.shared.storage import record_file
from rollcast.shared.storage.files import make_folder

log = logging.getLogger(__name__)


class PolicyPool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def steps(self) -> list[int]:
        """Oldest first."""
        return [int(path.stem) for path in self.paths()]

    def paths(self) -> list[Path]:
        return sorted(self._folder.glob("[0-9]" * 16 + ".safetensors"))

    def save(self, past: Past, keep: int) -> None:
        """The newest `keep` stay."""
        for steps in self._add(past)[:-keep]:
            self._path(steps).unlink()

    def save_thinned(self, past: Past, keep: int) -> None:
        """The newest stays, and the rest of `keep` are spread as evenly as they can be."""
        kept = self._add(past)
        while len(kept) > keep:
            gaps = [after - before for before, after in zip([0, *kept], kept[1:], strict=False)]
            self._path(kept.pop(gaps.index(min(gaps)))).unlink()

    def load(self, steps: int) -> Past | None:
        """None if it is damaged, or has just been rotated away."""
        try:
            return record_file.load(self._path(steps), Past)
        except FileNotFoundError:
            return None
        except Malformed as error:
            log.warning("%s. Going on without that past policy.", error)
            return None

    def _add(self, past: Past) -> list[int]:
        make_folder(self._folder)
        record_file.save(self._path(past.env_steps), past)
        return self.steps()

    def _path(self, steps: int) -> Path:
        return self._folder / f"{steps:016}.safetensors"
