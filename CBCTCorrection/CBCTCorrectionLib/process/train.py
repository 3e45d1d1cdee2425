"""Training, as a job."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cbct_correction import TrainOptions
from cbct_correction.cli.reporting import SAVING_SECONDS
from cbct_correction.models.catalog import find_model
from cbct_correction.training.run.result import TrainingResult
from CBCTCorrectionLib.process.job import Job, absolute


class TrainJob(Job[TrainingResult]):
    needsScene, partlySucceeds = False, True
    stoppedMessage = _("Stopped. Any model so far is in the Correct tab, and the run can be resumed.")
    graceMs = 1000 * SAVING_SECONDS

    def __init__(self, pairs: Path, run: Path, options: TrainOptions, start: str | Path | None) -> None:
        super().__init__()
        self._pairs, self.runFolder = absolute(pairs), absolute(run)
        self._options, self._start = options, start

    def prepare(self, folder: Path) -> list[str]:
        start = [f"--from={find_model(self._start).absolute()}"] if self._start else []
        return ["train", str(self._pairs), str(self.runFolder), *start, *self._options.as_arguments()]

    def collect(self, result: dict[str, Any]) -> TrainingResult:
        return TrainingResult(
            Path(result["model"]), result["step"], result["comparison"], result["skipped"], result["notes"]
        )
