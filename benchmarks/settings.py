"""What the command line asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Settings:
    data: Path | None
    quick: bool
    only: list[str]
    peer_pythons: list[str]
    calibration_cutoff: float
    outsider_cutoff: float
    page: Path | None

    def chosen(self, names: Iterable[str]) -> list[str]:
        """The names that contain any of the `--only` words."""
        return [name for name in names if not self.only or any(w in name for w in self.only)]

    def problems(self, full: Iterable[str], quick: list[str], built_in: list[str]) -> list[str]:
        return self.chosen(built_in if self.data is None else quick if self.quick else full)
