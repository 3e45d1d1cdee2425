"""Preparing pairs, as a job."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cbct_correction.cli.reporting import SAVING_SECONDS
from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.options.correction import BatchOptions
from CBCTCorrectionLib.process.job import Job


class PrepareJob(Job[Preparation]):
    graceMs = 1000 * SAVING_SECONDS

    def __init__(
        self,
        studies: Path,
        pairs: Path,
        scanners: BatchOptions,
        alignTo: str | Path | None = None,
        private: str | Path | None = None,
    ) -> None:
        super().__init__()
        self._folders, self._scanners = (studies, pairs), scanners
        self._paths = {"--align-to": alignTo, "--private": private}

    def prepare(self, folder: Path) -> list[str]:
        paths = [f"{flag}={_absolute(path)}" for flag, path in self._paths.items() if path]
        return ["prepare", *map(_absolute, self._folders), *paths, *self._scanners.as_arguments()]

    def collect(self, result: dict[str, Any]) -> Preparation:
        made, found = ([Path(case) for case in result[key]] for key in ("made", "found"))
        return Preparation(Path(result["table"]), made, found, result["failed"], result["notes"])

    def cancel(self, reason: str = "") -> None:
        super().cancel(reason or _("Stopped. The finished pairs are kept, and Prepare goes on from them."))

    def _onSceneLost(self, reason: str) -> None:
        """It needs nothing of the scene."""

    def _collectOrRaise(self, succeeded: bool) -> Preparation:
        # The command also fails when it has left some scans out, which its result lists.
        return self.collect(self.output.result) if self.output.result else super()._collectOrRaise(succeeded)


def _absolute(path: str | Path) -> str:
    """The child has another working directory."""
    return str(Path(path).expanduser().absolute())
