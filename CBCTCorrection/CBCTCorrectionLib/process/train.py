"""Training, as a job."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cbct_correction import TrainOptions
from cbct_correction.cli.reporting import SAVING_SECONDS
from cbct_correction.models.catalog import find_model
from cbct_correction.training.run.result import TrainingResult
from CBCTCorrectionLib.process.job import Job


class TrainJob(Job[TrainingResult]):
    graceMs = 1000 * SAVING_SECONDS

    def __init__(self, pairs: Path, run: Path, options: TrainOptions, start: str | Path | None) -> None:
        super().__init__()
        # Absolute, because the child has another working directory.
        self._pairs, self.runFolder = (folder.expanduser().absolute() for folder in (pairs, run))
        self._options, self._start = options, start

    def prepare(self, folder: Path) -> list[str]:
        start = [f"--from={find_model(self._start).absolute()}"] if self._start else []
        return ["train", str(self._pairs), str(self.runFolder), *start, *self._options.as_arguments()]

    def collect(self, result: dict[str, Any]) -> TrainingResult:
        return TrainingResult(Path(result["model"]), result["step"], result["comparison"], result["skipped"])

    def cancel(self, reason: str = "") -> None:
        super().cancel(reason or _("Stopped. Any model so far is in the Correct tab, and the run can be resumed."))

    def _onSceneLost(self, reason: str) -> None:
        """Training needs nothing of the scene, and goes on while the user works on other patients."""

    def _collectOrRaise(self, succeeded: bool) -> TrainingResult:
        # The command also fails when it has made a model without some of the pairs, which its warnings name.
        return self.collect(self.output.result) if self.output.result else super()._collectOrRaise(succeeded)
