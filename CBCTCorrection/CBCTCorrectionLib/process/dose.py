"""The `dose` command as a job."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from CBCTCorrectionLib.process.job import Job, absolute
from CBCTCorrectionLib.requirements import DOSE_REQUIREMENTS
from CBCTCorrectionLib.scene.dicom import gather


class DoseJob(Job[Path]):
    """Its outcome is the course page. `inputs` is a folder or archive, or the files of a patient in the database."""

    requirements = DOSE_REQUIREMENTS
    needsScene, partlySucceeds = False, True
    stoppedMessage = _("Stopped. The finished scans are kept, and Calculate goes on from them.")

    def __init__(self, inputs: str | Sequence[Path], results: str, flags: list[str]) -> None:
        super().__init__()
        self._export, self._results, self._flags = inputs, results, flags

    def prepare(self, folder: Path) -> list[str]:
        export = absolute(self._export) if isinstance(self._export, str) else gather(self._export, folder / "export")
        return ["dose", str(export), str(absolute(self._results)), *self._flags]

    def collect(self, result: dict[str, Any]) -> Path:
        return Path(result["page"])
