"""What the panels do, as calls on nodes for scripts."""

from pathlib import Path

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from cbct_correction import CBCTError, CorrectionOptions, TrainOptions
from cbct_correction.datasets.prepare.result import Preparation
from cbct_correction.evaluation.table import Measurement
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import BatchOptions, EquipmentOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.training.run.result import TrainingResult
from CBCTCorrectionLib.process.commands import CorrectionJob, Guidance, Sample, SampleJob
from CBCTCorrectionLib.process.export import ExportJob
from CBCTCorrectionLib.process.prepare import PrepareJob
from CBCTCorrectionLib.process.train import TrainJob
from CBCTCorrectionLib.scene.borrowed import borrowedOf
from CBCTCorrectionLib.scene.dicom import openDatabase
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.settings import CorrectionSettings
from CBCTCorrectionLib.trained_models import rememberModel


class CBCTCorrectionLogic(ScriptedLoadableModuleLogic):
    """Each call blocks until it is done, raises `CBCTError` with the cause, and never installs anything.

    Example::

        corrected = CBCTCorrectionLogic().correct(slicer.util.getNode("CBCT"))
    """

    def correct(
        self,
        inputVolume: slicer.vtkMRMLScalarVolumeNode,
        model: str | Path = DEFAULT_MODEL,
        options: CorrectionOptions | None = None,
        progress: Progress = silent,
        planningCt: slicer.vtkMRMLScalarVolumeNode | None = None,
        extend: bool = False,
        samePatient: bool = False,
    ) -> slicer.vtkMRMLScalarVolumeNode:
        """Returns a new volume on the input's grid, under its transform and in its study.

        `planningCt` guides the correction, and with `extend` fills in the body on a larger grid: see `borrowed`.
        """
        if extend and planningCt is None:
            raise CBCTError("Extending needs a planning CT.")
        guidance = Guidance(planningCt, extend, samePatient) if planningCt else None
        return CorrectionJob(inputVolume, model, options or CorrectionOptions(), guidance).run(progress)

    def borrowed(self, corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
        """The voxels that an extended result took from the planning CT."""
        return borrowedOf(corrected)

    def export(
        self,
        corrected: slicer.vtkMRMLScalarVolumeNode,
        folder: str | Path,
        series: str = "",
        equipment: EquipmentOptions | None = None,
        allowTruncated: bool = False,
        patientOnly: bool = False,
        progress: Progress = silent,
    ) -> str:
        """Writes DICOM and says what. `series` is a UID in the DICOM database, for a scan not loaded from there."""
        job = ExportJob(corrected, Path(folder), series, equipment or EquipmentOptions(), allowTruncated, patientOnly)
        return job.run(progress)

    def prepare(
        self,
        studies: str | Path,
        pairs: str | Path,
        scanners: BatchOptions | None = None,
        alignTo: str | Path | None = None,
        private: str | Path | None = None,
        progress: Progress = silent,
    ) -> Preparation:
        """As the `prepare` command. A scan that cannot be paired is listed in the result, and the rest go on."""
        return PrepareJob(Path(studies), Path(pairs), scanners or BatchOptions(), alignTo, private).run(progress)

    def addPair(
        self, pairs: str | Path, cbct: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode, patient: str
    ) -> Path:
        """Writes two aligned volumes into a folder of pairs. `patient` is a key that one patient's pairs share."""
        from CBCTCorrectionLib.scene.pairs import addPair

        return addPair(Path(pairs).expanduser(), cbct, ct, patient)

    def train(
        self,
        pairs: str | Path,
        run: str | Path,
        options: TrainOptions | None = None,
        start: str | Path | None = None,
        progress: Progress = silent,
    ) -> TrainingResult:
        """As `cbct_correction.train`. The Correct panel then offers the model."""
        result = TrainJob(Path(pairs), Path(run), options or TrainOptions(), start).run(progress)
        rememberModel(result.model)
        return result

    def loadSample(self, progress: Progress = silent) -> Sample:
        """Generates a phantom's CBCT and planning CT, and adds both to the scene."""
        return SampleJob().run(progress)

    def correctionSettings(self) -> CorrectionSettings:
        """The choices of the Correct panel, which follows changes to them."""
        return CorrectionSettings(self.getParameterNode())

    def measureSettings(self) -> MeasureSettings:
        """The choices of the Measure panel, which `measure` and `saveReport` use."""
        return MeasureSettings(self.getParameterNode())

    def measure(self) -> Measurement:
        from CBCTCorrectionLib.scene.measuring import LiveRois, Session, pairUp

        settings = self.measureSettings()
        pairUp(settings, openDatabase())
        session, rois = Session(settings), [roi for _node, _key, roi in LiveRois().of(settings)]
        return session.table(settings, rois, session.depths(settings))

    def saveReport(self, path: str | Path, progress: Progress = silent) -> Path:
        from CBCTCorrectionLib.process.measure import ReportJob

        return ReportJob(self.measureSettings(), Path(path)).run(progress)
