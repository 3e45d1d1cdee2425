"""What the Measure panel does, without its widgets."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import slicer

from cbct_correction import CBCTError
from cbct_correction.evaluation.curves import histograms
from cbct_correction.evaluation.rois.phantom_template import phantom_template
from cbct_correction.evaluation.rois.reading import Frames, read_rois, roi_file
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rois.template import write_template
from cbct_correction.evaluation.table import Measurement
from cbct_correction.image.grid import RAS_TO_LPS
from cbct_correction.io.outputs import check_document
from cbct_correction.progress import Progress, part_of, silent
from CBCTCorrectionLib.scene import measure_outputs as outputs
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.charts import removeChart
from CBCTCorrectionLib.scene.dicom import tagOf
from CBCTCorrectionLib.scene.geometry import lpsToWorld
from CBCTCorrectionLib.scene.inputs import readyPlanningCt
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import LiveRois, SceneStudy, depthPointOf, pairUp, scanOf, stateOfVolumes
from CBCTCorrectionLib.scene.overlays import removeWithDisplay
from CBCTCorrectionLib.scene.rois import addRois

_PLACED_BY = "CBCTCorrection.PlacedBy"


class Measurer:
    """Keeps the results in the scene true to the settings: brought up to date where that is quick, else removed.

    It takes a function that returns the settings, because loading a scene replaces their node.
    """

    def __init__(self, settings: Callable[[], MeasureSettings]) -> None:
        self._settings = settings
        self.progress: Progress = silent
        """It may be called from another thread, and may raise an error to stop the work."""
        self.reset()

    @property
    def settings(self) -> MeasureSettings:
        return self._settings()

    @property
    def rois(self) -> list[Roi]:
        return [roi for _node, _key, roi in self.liveRois.of(self.settings)]

    def reset(self) -> None:
        """Takes the results in the scene, such as those just loaded, to be of the volumes and ROIs as they are now."""
        self.liveRois = LiveRois()
        self._compared: SceneStudy | None = None
        self._volumes = stateOfVolumes(self.settings)
        self._tabulated: object = None

    def update(self, moved: bool = False) -> None:
        """Removes results of other volumes, and measures again if an ROI, a tolerance or a `moved` line has changed."""
        self._dropStaleResults()
        settings, before, self._tabulated = self.settings, self._tabulated, self._choices()
        if (settings["Table"] or settings["Profile"]) and before is not None and (moved or self._tabulated != before):
            self.measure()

    def measure(self) -> Measurement:
        try:
            return self._measure()
        except CBCTError:
            outputs.removeOutputs(self.settings)  # The last table must not pass for this one.
            raise

    def addRoi(self) -> None:
        """Adds a cube in the middle of the red view."""
        scene, sizeMm = self.settings.node.GetScene(), self.settings.options.roi_size_mm
        self._addRois([Roi.box(scene.GenerateUniqueName("ROI"), _middleOfRedView(scene), sizeMm).moved(RAS_TO_LPS)])

    def addDepthPoint(self) -> None:
        scene = self.settings.node.GetScene()
        name = scene.GenerateUniqueName("Depth point")
        self.settings["DepthPoint"] = points = scene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
        points.AddControlPoint(_middleOfRedView(scene), name)
        self.measure()

    def addAutomaticRois(self) -> None:
        """They replace those that were placed automatically before."""
        rois = offload((compared := self._study()).study.automatic_rois)
        self._checkCurrent(compared)
        self._addRois(rois, placedBy="automatic")
        self.measure()

    def loadRois(self, nameOrFile: str | Path) -> list[str]:
        """Places any file that the command's --rois takes. Structures follow the volume that they were drawn on.

        A template replaces the ROIs of the last template, and another file those that it gave before. The result
        names any contours that had to be left out.
        """
        compared = self._study()  # Structures of the CT can be placed only once that is aligned.
        cbct, reference, file = self.settings["CBCT"], self.settings["Reference"], roi_file(nameOrFile)
        toWorld, sizeMm, scan = lpsToWorld(cbct), self.settings.options.roi_size_mm, compared.study.scans[0]
        toScan = np.linalg.inv(toWorld)
        frames = Frames(
            scan_uid=tagOf(cbct, "FrameOfReferenceUID"),
            reference_uid=tagOf(reference, "FrameOfReferenceUID"),
            onto_scan=toScan @ lpsToWorld(reference or cbct),
            scan_series=tagOf(cbct, "SeriesInstanceUID"),
        )
        found = offload(lambda: read_rois(nameOrFile, scan.moved(toScan), sizeMm, frames))
        self._checkCurrent(compared)
        # On one grid, or Slicer would save the segmentation at the finest spacing over the widest extent.
        rois = [roi.moved(toWorld).sampled(scan.grid) for roi in found.rois]
        isTemplate = file.suffix.lower() == ".json" and not file.name.lower().endswith(".mrk.json")
        self._addRois(rois, file.stem, "template" if isTemplate else str(file))
        self.measure()
        return found.notes

    def saveTemplate(self, path: Path) -> None:
        """In the CBCT's own coordinates, which is where `loadRois` and the command line put it."""
        check_document(path, ".json", [], overwrite=True)
        study = self._study().study
        toScan = np.linalg.inv(lpsToWorld(self.settings["CBCT"]))
        write_template([study.with_expected(roi).moved(toScan) for roi in self.rois], path)

    def savePhantomTemplate(self, path: Path) -> None:
        """Makes a template from the CT of a round phantom, which is then found in any scan of that phantom.

        It holds the ROIs in use or, if there are none, the inserts that are found in the CT.
        """
        check_document(path, ".json", [], overwrite=True)
        if (ct := self.settings["Reference"]) is None:
            raise CBCTError("Choose the phantom's CT as the planning CT.")
        scan, rois = scanOf(readyPlanningCt(ct)), self.rois
        write_template(offload(lambda: phantom_template(scan, rois)), path, "phantom")

    def exportCsv(self, path: Path) -> None:
        check_document(path, ".csv", [], overwrite=True)
        self.measure().write_csv(path)

    def histogram(self) -> slicer.vtkMRMLPlotChartNode:
        curves = offload(partial(histograms, (compared := self._study()).study))
        self._checkCurrent(compared)
        return outputs.storeHistogram(self.settings, compared, curves)

    def profile(self) -> slicer.vtkMRMLPlotChartNode:
        return outputs.storeProfile(self.settings, self._study())

    def calibration(self) -> slicer.vtkMRMLPlotChartNode:
        self.measure()
        return outputs.storeCalibration(self.settings, self._study())

    def errorMap(self) -> slicer.vtkMRMLScalarVolumeNode:
        """The corrected volume, or else the CBCT, less the planning CT."""
        study = (compared := self._study()).study
        error = offload(lambda: study.error_map(len(study.scans) - 1))
        self._checkCurrent(compared)
        return outputs.storeErrorMap(self.settings, compared, error)

    def _measure(self) -> Measurement:
        compared, depths, problems = self._study(), None, []
        try:
            depths = compared.depths(self.settings)
        except CBCTError as error:  # Such as a point dragged out of the body. The other figures still hold.
            problems.append(str(error))
        self._tabulated = self._choices()
        measurement = compared.table(self.settings, self.rois, depths, part_of(self.progress, 0.4, 1))
        measurement.notes.extend(problems)
        self._checkCurrent(compared)
        outputs.storeTable(self.settings, compared, measurement)
        if self.settings["Profile"] and self.settings["Line"]:
            outputs.storeProfile(self.settings, compared)
        if self.settings["Calibration"]:
            try:
                outputs.storeCalibration(self.settings, compared)
            except CBCTError:  # Too few expected values are left.
                removeChart(self.settings["Calibration"])
        return measurement

    def _choices(self) -> object:
        """All that the table depends on besides the volumes."""
        settings = self.settings
        places = self.liveRois.of(settings), settings["Line"], depthPointOf(settings)
        return *places, settings.tolerances, settings.contrast, settings.densityTable

    def _addRois(self, rois: list[Roi], name: str = "ROIs", placedBy: str | None = None) -> None:
        settings, scene = self.settings, self.settings.node.GetScene()
        for node in [node for node in settings.roiNodes if placedBy and node.GetAttribute(_PLACED_BY) == placedBy]:
            removeWithDisplay(node)
        nodes = addRois(scene, rois, name)
        for node in nodes:
            node.SetAttribute(_PLACED_BY, placedBy)
        settings.roiNodes = [*settings.roiNodes, *nodes]

    def _study(self) -> SceneStudy:
        settings = self.settings
        if settings.isFromNewerVersion:
            raise CBCTError("This scene's measurements were saved by a newer version of CBCT Correction.")
        self._dropStaleResults()
        if self._compared is None:
            pairUp(settings)
            self._dropStaleResults()  # That may have moved the reference.
            before, compared = self._volumes, SceneStudy(settings, part_of(self.progress, 0, 0.4))
            self._compared = compared if self._volumes == before else None
            self._checkCurrent(compared)
        assert self._compared is not None
        return self._compared

    def _dropStaleResults(self) -> None:
        if (state := stateOfVolumes(self.settings)) != self._volumes:
            self._compared, self._volumes = None, state
            outputs.removeOutputs(self.settings)

    def _checkCurrent(self, compared: SceneStudy) -> None:
        """The window responds during long work, so the volumes can change under it."""
        self._dropStaleResults()
        if compared is not self._compared:
            raise CBCTError("A volume was changed while it was being measured. Measure again.")


def _middleOfRedView(scene: slicer.vtkMRMLScene) -> tuple[float, ...]:
    return scene.GetNodeByID("vtkMRMLSliceNodeRed").GetSliceToRAS().MultiplyPoint((0, 0, 0, 1))[:3]
