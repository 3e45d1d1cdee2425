"""Preparing pairs, as a job."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cbct_correction.cli.reporting import SAVING_SECONDS
from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.options.correction import BatchOptions
from CBCTCorrectionLib.process.job import Job, absolute


class PrepareJob(Job[Preparation]):
    needsScene, partlySucceeds = False, True
    stoppedMessage = _("Stopped. The finished pairs are kept, and Prepare goes on from them.")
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
        paths = [f"{flag}={absolute(path)}" for flag, path in self._paths.items() if path]
        return ["prepare", *(str(absolute(path)) for path in self._folders), *paths, *self._scanners.as_arguments()]

    def collect(self, result: dict[str, Any]) -> Preparation:
        made, found = ([Path(case) for case in result[key]] for key in ("made", "found"))
        return Preparation(Path(result["table"]), made, found, result["failed"], result["notes"])
