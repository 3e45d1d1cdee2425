"""What the Measure panel's buttons do."""

from functools import partial
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.evaluation.curves import histograms
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rois.template import write_template
from cbct_correction.evaluation.table import Measurement
from cbct_correction.image.grid import RAS_TO_LPS
from cbct_correction.io.outputs import check_document
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.scene import measure_outputs as outputs
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.dicom import openDatabase
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import LiveRois, Session, addToRois, fingerprint, loadRois, pairUp
from CBCTCorrectionLib.scene.views import jumpTo
from CBCTCorrectionLib.scene.world import lpsToWorld


class MeasureActions:
    """Keeps the results in the scene true to the settings: brought up to date where that is quick, else removed."""

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        self._logic = logic
        self.liveRois = LiveRois()
        self.reset()

    @property
    def settings(self) -> MeasureSettings:
        return self._logic.measureSettings()

    @property
    def rois(self) -> list[Roi]:
        return [roi for _node, _key, roi in self.liveRois.of(self.settings)]

    def reset(self) -> None:
        """Takes the results in the scene, such as those just loaded, to be of the volumes as they are now."""
        self._session: Session | None = None
        self._fingerprint = fingerprint(self.settings)

    def dropStaleResults(self) -> None:
        if fingerprint(self.settings) != self._fingerprint:
            self.reset()
            outputs.removeOutputs(self.settings)

    def measure(self) -> Measurement:
        session, depths, problems = self._currentSession(), None, []
        try:
            depths = session.depths(self.settings)
        except CBCTError as error:  # Such as a point dragged out of the body. The other figures still hold.
            problems.append(str(error))
        measurement = session.table(self.settings, self.rois, depths)
        measurement.notes.extend(problems)
        self._checkCurrent(session)
        outputs.storeTable(self.settings, session, measurement)
        if self.settings["Profile"] and self.settings["Line"]:
            outputs.storeProfile(self.settings, session)
        return measurement

    def addRoi(self) -> None:
        """In the middle of the red view."""
        roi = Roi.box(slicer.mrmlScene.GenerateUniqueName("ROI"), _middleOfRedView(), self.settings.options.roi_size_mm)
        addToRois(self.settings, [roi.moved(RAS_TO_LPS)])

    def addDepthPoint(self) -> None:
        name = slicer.mrmlScene.GenerateUniqueName(_("Depth point"))
        self.settings["DepthPoint"] = points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
        points.AddControlPoint(_middleOfRedView(), name)
        self.measure()

    def addAutomaticRois(self) -> None:
        rois = offload((session := self._currentSession()).study.automatic_rois)
        self._checkCurrent(session)
        taken = {roi.name for roi in self.rois}
        addToRois(self.settings, [roi for roi in rois if roi.name not in taken])
        self.measure()

    def loadRois(self, nameOrFile: str | Path) -> None:
        self._currentSession()  # Structures of the CT can be placed only once that is aligned.
        loadRois(self.settings, nameOrFile, openDatabase())
        self.measure()

    def saveTemplate(self, path: Path) -> None:
        """In the CBCT's own coordinates, which is where `loadRois` and the command line put it."""
        check_document(path, ".json", [], overwrite=True)
        study = self._currentSession().study
        toScan = np.linalg.inv(lpsToWorld(self.settings["CBCT"]))
        write_template([study.with_expected(roi).moved(toScan) for roi in self.rois], path)

    def exportCsv(self, path: Path) -> None:
        check_document(path, ".csv", [], overwrite=True)
        self.measure().write_csv(path)

    def showHistogram(self) -> None:
        curves = offload(partial(histograms, (session := self._currentSession()).study))
        self._checkCurrent(session)
        _showChart(outputs.storeHistogram(self.settings, session, curves))

    def showProfile(self) -> None:
        _showChart(outputs.storeProfile(self.settings, self._currentSession()))
        if (ends := outputs.lineOf(self.settings)) is not None:
            jumpTo(slicer.mrmlScene, ends.mean(0))

    def showErrorMap(self) -> None:
        study = (session := self._currentSession()).study
        error = offload(lambda: study.error_map(len(study.scans) - 1))  # of the corrected volume if there is one
        self._checkCurrent(session)
        volume = outputs.storeErrorMap(self.settings, session, error)
        if slicer.app.layoutManager():
            slicer.util.setSliceViewerLayers(background=volume, foreground=None)
        legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
        legend.SetTitleText(_("Error (HU)"))
        legend.SetLabelFormat("%.0f")
        legend.SetNumberOfLabels(7)
        for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
            text.SetColor(0.5, 0.5, 0.5)  # It lies over both the pale map and the black around it.
            text.SetShadow(False)
            text.SetBold(True)
        legend.Modified()  # The views look for the legend's volume only when the legend changes.

    def _currentSession(self) -> Session:
        settings = self.settings
        if settings.isFromNewerVersion:
            raise CBCTError(_("This scene's measurements were saved by a newer version of CBCT Correction."))
        self.dropStaleResults()
        if self._session is None:
            pairUp(settings, openDatabase())
            self.dropStaleResults()  # That may have moved the reference.
            before, session = self._fingerprint, Session(settings)
            self._session = session if self._fingerprint == before else None
            self._checkCurrent(session)
        assert self._session is not None
        return self._session

    def _checkCurrent(self, session: Session) -> None:
        """The window responds during long work, so the volumes can change under it."""
        self.dropStaleResults()
        if session is not self._session:
            raise CBCTError(_("A volume was changed while it was being measured. Measure again."))


def _middleOfRedView() -> tuple[float, ...]:
    return slicer.mrmlScene.GetNodeByID("vtkMRMLSliceNodeRed").GetSliceToRAS().MultiplyPoint((0, 0, 0, 1))[:3]


def _showChart(chart: slicer.vtkMRMLPlotChartNode) -> None:
    if slicer.app.layoutManager():
        slicer.modules.plots.logic().ShowChartInLayout(chart)
