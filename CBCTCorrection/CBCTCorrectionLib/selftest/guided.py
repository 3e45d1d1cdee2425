"""Tests of correcting with a planning CT, from the Correct panel to the Measure and Export panels."""

import numpy as np
import slicer

from cbct_correction import CBCTError
from CBCTCorrectionLib.scene.results import recordOf
from CBCTCorrectionLib.scene.review import View
from CBCTCorrectionLib.scene.segments import segmentVoxels
from CBCTCorrectionLib.selftest.scans import CT_CORNER_MM, addImage, importAndLoad, patient, writeSeries
from CBCTCorrectionLib.selftest.support import PanelTest, cells, settle, shownIn


class GuidedTests(PanelTest):
    def test_anExtendedResultIsSavedMeasuredAsCircularAndExportedWithItsContour(self) -> None:
        # One test, because a database and a correction take most of its time.
        self._correctWithCtMovedBy(leftMm=8)
        self.assertRegex(
            self.correct.summary.text, r"guided, extended\n.* moved the planning CT by (7\.[5-9]|8\.[0-5])"
        )
        record = recordOf(self.correct.settings.resultVolume)
        self.saveAndLoadScene(lambda: self.assertFalse(self.correct.switches["extend"].checked))
        corrected, ct = self.correct.settings.resultVolume, self.correct.ctSelector.currentNode()
        self.assertEqual((ct.GetName(), self.correct.switches["extend"].checked), ("CT", True))
        self.assertEqual(recordOf(corrected), record)
        borrowed, grid = segmentVoxels(self.logic.borrowed(corrected), "Borrowed from CT")
        for lps, expected in (((0, 0, 36), False), ((135, 0, 36), True), ((0, 0, 81), True)):
            self.assertEqual(borrowed[tuple(grid.indices(np.array(lps)).round().astype(int))], expected, lps)
        if slicer.app.layoutManager():
            self._assertTheRegisteredCtIsShown(corrected)
        self._assertMeasuredAsCircular(ct)
        self._assertExportedWithItsContour(corrected)

    def _correctWithCtMovedBy(self, leftMm: float) -> None:
        """A transform brings the CT to within that distance."""
        self.openEmptyDatabase()
        ctHu, scanHu = patient()
        writeSeries(self.folder / "scan", scanHu, Manufacturer="Acme")
        importAndLoad(self.folder / "scan")
        ct = addImage(ctHu, "CT", np.add(CT_CORNER_MM, (leftMm - 300, 0, 0)).tolist())
        shift, matrix = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
        matrix[0, 3] = -300
        slicer.util.updateTransformMatrixFromArray(shift, matrix)
        ct.SetAndObserveTransformNodeID(shift.GetID())
        settle()
        self.assertFalse(self.correct.switches["extend"].enabled)
        for name in ("guided", "extend"):
            self.correct.switches[name].click()
        self.apply()

    def _assertTheRegisteredCtIsShown(self, corrected: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.correct.viewBar.buttons[View.WITH_CT].click()
        self.assertEqual(shownIn("Slice4") + shownIn("Slice7"), [corrected.GetName(), "Planning CT as placed"])
        shown = slicer.app.layoutManager().sliceWidget("Slice7").sliceLogic().GetBackgroundLayer().GetVolumeNode()
        self.assertLess(np.linalg.norm(np.subtract(shown.GetOrigin(), (159, 127, -18))), 1.5)
        outline = self.logic.borrowed(corrected).GetDisplayNode()
        self.assertEqual(
            [outline.GetVisibility(f"vtkMRMLSliceNode{name}") for name in ("Red", "Slice4")], [False, True]
        )

    def _assertMeasuredAsCircular(self, ct: slicer.vtkMRMLScalarVolumeNode) -> None:
        ct.SetOrigin(np.add(ct.GetOrigin(), (8, 0, 0)))
        panel = self.tabs.open("Measure")
        panel.ui.buttons["measure"].click()
        self.assertRegex(" ".join(cells(panel, "MAE (HU)")), r"^✗ [\d.]+ ↻ \d?\d\.\d $")
        self.assertIn("circular", panel.ui.verdict.text)
        report = self.logic.saveReport(self.folder / "report.html").read_text("utf-8")
        for text in ("circular", ">4711<", "2024-03-01", "Acme", name := panel.settings["Corrected"].GetName()):
            self.assertIn(text, report)
        panel.ui.anonymous.click()
        report = self.logic.saveReport(self.folder / "report.html").read_text("utf-8")
        self.assertEqual([text for text in (">4711<", "2024-03-01", name) if text in report], [])

    def _assertExportedWithItsContour(self, corrected: slicer.vtkMRMLScalarVolumeNode) -> None:
        panel, out = self.tabs.open("Export"), self.folder / "out"
        panel.folderEdit.setCurrentPath(str(out))
        self.clickAndWait(panel.exportButton, panel.jobView)
        self.assertTrue(any(b"Borrowed from CT" in file.read_bytes() for file in out.glob("RTSTRUCT*")))
        self.logic.measureSettings()["Corrected"] = exported = importAndLoad(out)
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(exported), slicer.util.arrayFromVolume(corrected))
        self.assertEqual(self.logic.measure().verdict(1), "circular")
        slicer.mrmlScene.RemoveNode(self.logic.borrowed(corrected))
        self.assertRaisesRegex(CBCTError, "voxels was deleted", self.logic.export, corrected, self.folder / "2")
