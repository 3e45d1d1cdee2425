"""Tests of correcting with a planning CT, from the Correct panel to the Measure and Export panels."""

import numpy as np
import slicer

from cbct_correction import CBCTError
from CBCTCorrectionLib.panels.notice import Tone
from CBCTCorrectionLib.scene.borrowed import segmentVoxels
from CBCTCorrectionLib.scene.results import CorrectionRecord
from CBCTCorrectionLib.selftest.export import importAndLoad, writeFractions
from CBCTCorrectionLib.selftest.measure import addDicom, cells
from CBCTCorrectionLib.selftest.support import Mixin, addScan, emptyDatabase, moduleWidget, waitForEnd


class GuidedTests(Mixin):
    def test_anExtendedResultIsSavedMeasuredAsCircularAndExportedWithItsContour(self) -> None:
        # One test, because a database and a correction take most of its time.
        module, folder = moduleWidget(), emptyDatabase(self)
        panel, (ctHu, scanHu) = module.correctPanel, _patient()
        writeFractions({folder / "scan": scanHu})
        panel.inputSelector.setCurrentNode(importAndLoad(folder / "scan"))
        ijkToRas = np.array([[-2.0, 0, 0, 159 + 300], [0, -2, 0, 127], [0, 0, 3, -18], [0, 0, 0, 1]])
        ct = slicer.util.addVolumeFromArray(ctHu, ijkToRas, "CT")
        shift, matrix = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), np.eye(4)
        matrix[0, 3] = -300
        slicer.util.updateTransformMatrixFromArray(shift, matrix)
        ct.SetAndObserveTransformNodeID(shift.GetID())
        self.assertFalse(panel.guide.extend.enabled)
        panel.guide.selector.setCurrentNode(ct)
        panel.guide.extend.click()
        panel.applyButton.click()
        waitForEnd(panel.jobView)
        self.assertEqual(panel.jobView.notice.text, "")
        record = CorrectionRecord.of(panel.settings.resultVolume)

        self.assertTrue(slicer.util.saveScene(bundle := str(folder / "scene.mrb")))
        slicer.mrmlScene.Clear()
        self.assertFalse(panel.guide.extend.checked)
        slicer.util.loadScene(bundle)
        corrected, ct = panel.settings.resultVolume, panel.guide.selector.currentNode()
        self.assertEqual((ct.GetName(), panel.guide.extend.checked), ("CT", True))
        self.assertEqual(CorrectionRecord.of(corrected), record)
        self.assertIn("borrowed", panel.resultView.summary.text)
        borrowed, ijkToRas = segmentVoxels(module.logic.borrowed(corrected), "Borrowed from CT")
        for ras, expected in (((0, 0, 36), False), ((135, 0, 36), True), ((0, 0, 81), True)):
            i, j, k, _one = np.linalg.solve(ijkToRas, (*ras, 1)).round().astype(int)
            self.assertEqual(borrowed[k, j, i], expected, ras)

        self.addCleanup(module.tabs.setCurrentIndex, 0)
        module.tabs.setCurrentIndex(1)
        module.measurePanel.ui.selectors["Reference"].setCurrentNode(ct)
        module.measurePanel.ui.buttons["measure"].click()
        self.assertRegex(" ".join(cells(module.measurePanel, "MAE (HU)")), r"^✗ [\d.]+ ↻ \d?\d\.\d $")
        self.assertEqual(cells(module.measurePanel, "Verdict")[1], "↻ circular")
        self.assertIn("(circular)", module.logic.saveReport(folder / "report.html").read_text("utf-8"))

        module.tabs.setCurrentIndex(2)
        module.exportPanel.folderEdit.setCurrentPath(str(folder / "out"))
        module.exportPanel.exportButton.click()
        waitForEnd(module.exportPanel.jobView)
        self.assertEqual(module.exportPanel.jobView.notice.tone, Tone.SUCCESS, module.exportPanel.jobView.notice.text)
        self.assertTrue(any(b"Borrowed from CT" in file.read_bytes() for file in (folder / "out").glob("RTSTRUCT*")))
        module.logic.measureSettings()["Corrected"] = exported = importAndLoad(folder / "out")
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(exported), slicer.util.arrayFromVolume(corrected))
        self.assertEqual(module.logic.measure().verdict(1), "circular")
        slicer.mrmlScene.RemoveNode(module.logic.borrowed(corrected))
        self.assertRaisesRegex(CBCTError, "borrowed voxels was deleted", module.logic.export, corrected, folder / "2")

    def test_aCtOfAnotherPatientOrTheScanItselfIsRefused(self) -> None:
        module, folder = moduleWidget(), emptyDatabase(self)
        panel, scan, ct = module.correctPanel, addScan(), addScan("CT")
        for volume in (scan, ct):
            volume.SetAttribute("DICOM.instanceUIDs", addDicom(folder, PatientID=volume.GetName()))
        panel.inputSelector.setCurrentNode(scan)
        panel.guide.selector.setCurrentNode(ct)
        panel.applyButton.click()
        self.assertIn("different patient IDs", panel.jobView.notice.text)
        self.assertTrue(panel.guide.samePatient.isVisibleTo(panel.widget))
        panel.guide.samePatient.click()
        self.assertTrue(panel.settings.samePatient)
        panel.guide.selector.setCurrentNode(scan)
        self.assertFalse(panel.settings.samePatient)
        self.assertRaisesRegex(CBCTError, "not a planning CT", module.logic.correct, scan, planningCt=scan)
        self.assertRaisesRegex(CBCTError, "needs a planning CT", module.logic.correct, scan, extend=True)


def _patient() -> tuple[np.ndarray, np.ndarray]:
    """A CT of muscle, fat and bone, and a shaded scan of it that is narrower and shorter."""
    z, y, x = np.mgrid[-18:90:3, -127:128:2, -159:160:2]
    ct = np.select([np.hypot(x / 120, y / 70) < 1, np.hypot(x / 145, y / 90) < 1], [50, -100], -1000)
    for n, (k, j, i) in enumerate(np.random.default_rng(0).uniform((-10, -50, -90), (80, 50, 90), (24, 3))):
        ct[(z - k) ** 2 + (y - j) ** 2 + (x - i) ** 2 < 13**2] = 700 if n % 3 == 0 else -100
    scan = np.where(np.hypot(x, y) < 115, (ct + 1000) * (0.8 + y / 900) - 1000, -1000)
    return ct.astype(np.int16), scan[6:30, :, 16:144].astype(np.int16)
