"""What the panels do, as calls on nodes for scripts.

Slicer imports this file whenever it starts. The methods therefore import the rest, which loads SimpleITK and scipy.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from cbct_correction import CBCTError, CorrectionOptions, TrainOptions
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.correction import BatchOptions, EquipmentOptions
from cbct_correction.options.dose import ActionLevels, DoseOptions
from cbct_correction.progress import Progress, silent
from CBCTCorrectionLib.preferences import rememberModel
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.settings import CorrectionSettings

if TYPE_CHECKING:
    from cbct_correction.datasets.prepare.result import Preparation
    from cbct_correction.evaluation.table import Measurement
    from cbct_correction.io.transforms import StoredRegistration
    from cbct_correction.training.run.result import TrainingResult
    from CBCTCorrectionLib.process.sample import Sample


class CBCTCorrectionLogic(ScriptedLoadableModuleLogic):
    """The module's work, for the Python console and for scripts.

    Each call blocks until it is done, and never installs anything. It raises `cbct_correction.CBCTError` with the
    cause if its input is refused or the work fails, and then leaves no half-made result. A `progress` function is
    called with the fraction that is done and the name of the step.

    Example:
        >>> logic = CBCTCorrectionLogic()
        >>> scan, ct = logic.loadSample()
        >>> corrected = logic.correct(scan)
        >>> settings = logic.measureSettings()
        >>> settings["CBCT"], settings["Corrected"], settings["Reference"] = scan, corrected, ct
        >>> before, after = logic.measure()["mae"]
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
        uncertainty: bool = False,
    ) -> slicer.vtkMRMLScalarVolumeNode:
        """Corrects a CBCT towards planning-CT values.

        Args:
            inputVolume: The CBCT. Its voxels are not changed.
            model: A bundled model's name, or a `.safetensors` file.
            options: The options of the `correct` command, such as `device` and `destreak`.
            planningCt: The patient's planning CT, to guide the correction.
            extend: Fill in the body that the scan lacks from `planningCt`, on a larger grid. See `borrowed`.
            samePatient: Accept a planning CT with another patient ID.
            uncertainty: Also map the error to expect. See `uncertainty`.

        Returns:
            A new volume on the scan's grid, under its transform and in its study.

        Raises:
            CBCTError: The volume is no CT in HU, has missing slices or is already corrected; the planning CT is
                another CBCT or does not match; or several registrations join the two and none is in use.
        """
        from CBCTCorrectionLib.process.correct import CorrectionJob, Guidance

        if extend and planningCt is None:
            raise CBCTError("Extending needs a planning CT.")
        guidance = Guidance(planningCt, extend, samePatient) if planningCt else None
        return CorrectionJob(inputVolume, model, options or CorrectionOptions(), guidance, uncertainty).run(progress)

    def borrowed(self, corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
        """The voxels that an extended result took from the planning CT, or None for any other volume."""
        from CBCTCorrectionLib.scene.borrowed import borrowedOf

        return borrowedOf(corrected)

    def uncertainty(self, corrected: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLScalarVolumeNode | None:
        """The error in HU to expect at each voxel of a result, or None if `correct` was not asked for it."""
        from CBCTCorrectionLib.scene.review import uncertaintyOf

        return uncertaintyOf(corrected)

    def registrations(
        self, scan: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode
    ) -> list[StoredRegistration]:
        """The REGs in the DICOM database that join a CBCT and its planning CT, newest first. Each has a `label`."""
        from CBCTCorrectionLib.scene.alignment import storedRegistrations

        return list(storedRegistrations(scan, ct))

    def useRegistration(
        self, scan: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode, registration: StoredRegistration
    ) -> None:
        """Moves `ct` onto `scan` by one of their `registrations`. If there is only one, it is used without this."""
        from CBCTCorrectionLib.scene.alignment import useRegistration

        useRegistration(scan, ct, registration)

    def measure(self, progress: Progress = silent) -> Measurement:
        """Measures the volumes and ROIs that `measureSettings` names.

        Returns:
            What `cbct_correction.measure` returns. Nothing is added to the scene but the CT's DICOM registration.

        Raises:
            CBCTError: No CBCT is chosen, the patient IDs differ, or the planning CT is not aligned.
        """
        from CBCTCorrectionLib.scene.measuring import measureScene

        return measureScene(self.measureSettings(), progress)

    def saveReport(self, path: str | Path, progress: Progress = silent, overwrite: bool = False) -> Path:
        """Writes what `measure` finds as one printable HTML file.

        Args:
            path: The file, whose name ends in `.html`. It names the patient unless `measureSettings().anonymous`.
            overwrite: Replace a file that is not one of our reports.

        Returns:
            The report's full path.
        """
        from CBCTCorrectionLib.process.measure import ReportJob

        return ReportJob(self.measureSettings(), path, overwrite).run(progress)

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
        """Writes a result as a DICOM CT series, with the structure sets and registrations of its scan.

        Args:
            corrected: A result of `correct`.
            folder: The full path of a new or empty folder.
            series: The UID of the scan's series in the DICOM database, if the scan was not loaded from there.
            equipment: What the series names as its scanner.
            allowTruncated: Export even if the field of view cuts the body.
            patientOnly: `series` is another scan, from which only the patient and the study are taken.

        Returns:
            Text that says what was written, and what was left out.

        Raises:
            CBCTError: The body is cut, the volume was moved or edited, or it was not corrected from `series`.
        """
        from CBCTCorrectionLib.process.export import ExportJob

        job = ExportJob(corrected, Path(folder), series, equipment or EquipmentOptions(), allowTruncated, patientOnly)
        return job.run(progress)

    def recalculateDose(
        self,
        inputs: str | Path,
        results: str | Path,
        options: DoseOptions | None = None,
        levels: ActionLevels | None = None,
        progress: Progress = silent,
    ) -> Path:
        """Recalculates a plan's dose on each CBCT of a course, as the `dose` command does. It needs PyDoseRT.

        Args:
            inputs: The folder of one patient's export, with the CT, structures, plan, dose and CBCTs.
            results: A new folder, or that of earlier results, to which new scans are added.
            options: The plan to use, the dose grid and so on.
            levels: The changes that call for a look.

        Returns:
            The course page. Its figures lie beside it in `course.json`, which also lists any scan that failed.
        """
        from CBCTCorrectionLib.process.dose import DoseJob

        flags = [*(options or DoseOptions()).as_arguments(), *(levels or ActionLevels()).as_arguments()]
        return DoseJob(str(inputs), str(results), flags).run(progress)

    def prepare(
        self,
        studies: str | Path,
        pairs: str | Path,
        scanners: BatchOptions | None = None,
        alignTo: str | Path | None = None,
        private: str | Path | None = None,
        progress: Progress = silent,
    ) -> Preparation:
        """Registers each CBCT in a folder to its planning CT, as the `prepare` command does.

        Args:
            studies: The patients' DICOM or image files.
            pairs: The folder of training pairs to fill.
            scanners: Which scanners make CBCTs and which planning CTs, where the headers do not tell.
            alignTo: One patient's CT, to which every pair is aligned.
            private: The folder for the table that tells which scan is which.

        Returns:
            The cases `made` and `found`, and the scans that `failed`. One that fails does not stop the rest.
        """
        from CBCTCorrectionLib.process.prepare import PrepareJob

        return PrepareJob(Path(studies), Path(pairs), scanners or BatchOptions(), alignTo, private).run(progress)

    def addPair(
        self, pairs: str | Path, cbct: slicer.vtkMRMLScalarVolumeNode, ct: slicer.vtkMRMLScalarVolumeNode, patient: str
    ) -> Path:
        """Writes two loaded volumes into a folder of training pairs, without their names or headers.

        Args:
            pairs: The folder.
            cbct: The uncorrected CBCT.
            ct: Its planning CT, aligned to it.
            patient: A key that all pairs of one patient share. It should not be a name.

        Returns:
            The new case's folder.

        Raises:
            CBCTError: The CBCT is already corrected, or the two are not aligned.
        """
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
        """Trains a model, as `cbct_correction.train` does. The Correct panel then offers it.

        Args:
            pairs: The folder of training pairs, of at least two patients.
            run: A new or empty folder, or an earlier run to resume.
            options: The network, the number of steps and so on.
            start: The name or file of a model to fine-tune.

        Returns:
            The model's file, and its errors on the validation patients.
        """
        from CBCTCorrectionLib.process.train import TrainJob

        result = TrainJob(Path(pairs), Path(run), options or TrainOptions(), start).run(progress)
        rememberModel(result.model)
        return result

    def loadSample(self, progress: Progress = silent) -> Sample:
        """Generates a phantom's scans and adds them to the scene. The result holds the two nodes, `cbct` and `ct`."""
        from CBCTCorrectionLib.process.sample import SampleJob

        return SampleJob().run(progress)

    def correctionSettings(self) -> CorrectionSettings:
        """The choices of the Correct panel, which follows changes to them."""
        return CorrectionSettings(self.getParameterNode())

    def measureSettings(self) -> MeasureSettings:
        """The choices of the Measure panel, which `measure` and `saveReport` use."""
        return MeasureSettings(self.getParameterNode())
