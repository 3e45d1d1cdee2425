"""Tests of the Measure panel."""

import csv

import numpy as np
import qt
import slicer

from cbct_correction import Record
from CBCTCorrectionLib.panels.measure import MeasurePanel
from CBCTCorrectionLib.scene.results import storeRecord
from CBCTCorrectionLib.selftest.support import PanelTest, cells, hasLegend, isInView, settle, shownIn, waitForEnd
from CBCTCorrectionLib.wording import Tone

_NAME = '=<b>"Zoé"</b>'


class MeasurePanelTests(PanelTest):
    def test_theSummaryLeadsWithItsReasonsAndTheRestIsFolded(self) -> None:
        panel = self._panelWithVolumes()
        panel.ui.buttons["automatic"].click()
        self.assertEqual((panel.ui.verdict.text[:15], panel.ui.verdict.tone), ("Corrected: pass", Tone.SUCCESS))
        self.assertEqual({line["label"][:3] for line in panel.ui.headline.lines}, {"MAE", "SNU", "CNR"})
        self.assertEqual(len(panel.ui.roiTable.lines), len(panel.settings.roiNodes))
        self.assertTrue(panel.ui.allFigures.collapsed)
        panel.ui.selectors["Reference"].setCurrentNode(None)
        panel.ui.buttons["measure"].click()
        self.assertRegex(panel.ui.verdict.text, r"(?s)^Corrected: not verified.*\n• \w")
        self.assertEqual(panel.ui.verdict.tone, Tone.WARNING)
        if slicer.app.layoutManager():
            self.assertTrue(isInView(panel.ui.summary))
            self.assertEqual(panel.ui.roiTable.widget.verticalScrollBar().maximum, 0)

    def test_measuringCanBeCancelled(self) -> None:
        panel = self._panelWithVolumes()
        qt.QTimer.singleShot(0, lambda: panel.jobView.cancelButton.click())
        panel.ui.buttons["measure"].click()
        self.assertEqual((panel.jobView.notice.text, panel.settings["Table"]), ("Cancelled.", None))
        panel.ui.buttons["measure"].click()
        self.assertEqual(cells(panel, "MAE (HU)")[1], "✓ 10.0")

    def test_placingATemplateAgainReplacesItsRois(self) -> None:
        panel = self._panelWithVolumes()
        _addRoi(panel, "Probe", (0, 0, 30))
        panel.attempt(lambda: panel.measurer.saveTemplate(self.folder / "mine.json"))
        for _ in range(2):
            panel.attempt(lambda: panel.loadRois(self.folder / "mine.json"))
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLMarkupsROINode")), 2)
        self.assertEqual(len(panel.ui.roiTable.lines), 2)

    def test_tableFollowsADraggedRoiAndDropsStaleResults(self) -> None:
        panel = self._panelWithVolumes()
        panel.ui.buttons["measure"].click()
        self.assertEqual(cells(panel, "MAE (HU)"), ["✗ 100.0", "✓ 10.0", ""])
        roi = _addRoi(panel, "Probe", (0, 0, 30))
        self.assertEqual(cells(panel, "Probe: mean (HU)"), ["-50.0", "60.0", "50.0"])
        self.assertEqual(cells(panel, "Probe: SD (HU)")[0], "zero variance")
        for centre, expected in (((100, 0, 30), "-100.0"), ((0, 0, 900), "outside the volume")):
            roi.SetCenter(centre)
            settle()
            self.assertEqual(cells(panel, "Probe: mean (HU)")[2], expected)
        panel.ui.tolerancesForm.editors["max_mae_hu"].setValue(5)
        settle()
        self.assertEqual(cells(panel, "MAE (HU)")[1], "✗ 10.0")

        slicer.util.arrayFromVolume(panel.settings.volumes["Corrected"])[5] += 1
        slicer.util.arrayFromVolumeModified(panel.settings.volumes["Corrected"])
        settle()
        self.assertEqual((panel.ui.fullTable.lines, panel.settings["Table"]), ([], None))

    def test_aMisalignedCtIsRefusedUntilItIsRegistered(self) -> None:
        panel = self._panelWithVolumes()
        ct = panel.settings.volumes["Reference"]
        ct.SetOrigin(np.add(ct.GetOrigin(), (22, -14, 0)))
        panel.ui.buttons["measure"].click()
        self.assertIn("not aligned", panel.jobView.notice.text)
        self.assertEqual(panel.ui.fullTable.lines, [])
        panel.ui.buttons["register"].click()
        ct.SetOrigin(np.add(ct.GetOrigin(), (1, 0, 0)))
        waitForEnd(panel.jobView)
        self.assertIn("moved or edited", panel.jobView.notice.text)
        self.assertIsNone(ct.GetParentTransformNode())
        ct.SetOrigin(np.add(ct.GetOrigin(), (-1, 0, 0)))
        panel.refresh()
        panel.ui.buttons["register"].click()
        self.assertTrue(panel.jobView.busy)
        waitForEnd(panel.jobView)
        self.assertRegex(panel.jobView.notice.text, r"moved the planning CT by 2[56]\.\d mm and 0\.\d°")
        if slicer.app.layoutManager():
            self.assertEqual(shownIn("Red+"), ["CBCT in green", "CT in magenta"])
        shift = slicer.util.arrayFromTransformMatrix(ct.GetParentTransformNode())[:3, 3]
        self.assertLess(np.linalg.norm(shift - (-22, 14, 0)), 1)
        self.assertTrue(cells(panel, "MAE (HU)")[1].startswith("✓"))

    def test_roisPlotsAndResultsSurviveSavingTheScene(self) -> None:
        panel = self._panelWithVolumes()
        panel.ui.buttons["automatic"].click()
        self.assertEqual(cells(panel, "SNU of fat")[2], "0.000")
        _addRoi(panel, _NAME, (0, 0, 30))
        row = panel.ui.roiList.widget.rowCount - 1
        panel.ui.roiList.widget.cellWidget(row, 1).setCurrentText("bladder")
        panel.ui.roiList.widget.item(row, 2).setText("fifty")
        self.assertEqual(panel.jobView.notice.tone, Tone.ERROR)
        panel.ui.roiList.widget.item(row, 2).setText("55,5")
        for name in ("histogram", "profile", "errorMap"):
            panel.ui.buttons[name].click()
        self.assertEqual(slicer.util.arrayFromVolume(panel.settings["ErrorMap"]).max(), 10)
        if slicer.app.layoutManager():
            self.assertTrue(hasLegend("Red+", panel.settings["ErrorMap"]))
        slicer.util.updateMarkupsControlPointsFromArray(panel.settings["Line"], np.array([(0, 0, 30.0), (100, 0, 30)]))
        settle()
        profile = slicer.util.arrayFromTableColumn(
            slicer.util.getNode("Profile").GetNthPlotSeriesNode(0).GetTableNode(), "Reference"
        )
        self.assertEqual(profile[[0, -1]].tolist(), [50, -100])
        self.assertEqual(cells(panel, f"{_NAME}: mean (HU)")[:2], ["✗ -50.0", "✓ 60.0"])

        lines = panel.ui.fullTable.lines
        self.saveAndLoadScene(lambda: self.assertEqual(panel.ui.fullTable.lines, []))
        self.assertEqual(panel.ui.fullTable.lines, lines)
        self.assertEqual((panel.measurer.rois[-1].tissue, panel.measurer.rois[-1].expected_hu), ("bladder", 55.5))
        self.assertTrue(panel.settings["Histogram"] and panel.settings["ErrorMap"])
        panel.settings.roiNodes[-1].SetCenter(100, 0, 30)
        settle()
        self.assertEqual(cells(panel, f"{_NAME}: mean (HU)")[2], "-100.0")

    def test_csvTemplateAndReportKeepNamesAsText(self) -> None:
        panel, folder = self._panelWithVolumes(), self.folder
        storeRecord(panel.settings.volumes["Corrected"], Record("shading", "c0ffee"))
        panel.settings.volumes["Corrected"].SetName("-" + _NAME)
        _addRoi(panel, _NAME, (0, 0, 30))
        _addRoi(panel, "-fat", (100, 0, 30))
        panel.settings.contrast = (_NAME, "-fat")
        panel.attempt(lambda: panel.measurer.exportCsv(folder / "table.csv"))
        with (folder / "table.csv").open(encoding="utf-8-sig") as file:
            self.assertIn(["ROIs", f"'{_NAME}: mean (HU)", "-50.0", "60.0", "50.0"], [r[:5] for r in csv.reader(file)])
        panel.attempt(lambda: panel.saveReport(folder / "report.html"))
        waitForEnd(panel.jobView)
        self.assertEqual(panel.jobView.notice.tone, Tone.SUCCESS, panel.jobView.notice.text)
        self.assertTrue(not slicer.app.layoutManager() or isInView(panel.jobView.notice.widget))
        report = (folder / "report.html").read_text("utf-8")
        for text in ("CNR of =&lt;b&gt;&#34;Zoé&#34;&lt;/b&gt; against -fat", "c0ffee"):
            self.assertIn(text, report)

        panel.attempt(lambda: panel.measurer.saveTemplate(folder / "mine.json"))
        panel.settings.roiNodes, panel.settings["Reference"] = [], None
        panel.attempt(lambda: panel.measurer.loadRois(folder / "mine.json"))
        self.assertEqual(cells(panel, f"{_NAME}: mean (HU)"), ["✗ -50.0", "✓ 60.0"])

    def test_depthFollowsItsPointAndTheClinicsTableAndIsSaved(self) -> None:
        panel, folder = self._panelWithVolumes(), self.folder
        panel.ui.buttons["depth"].click()
        slicer.util.getNode("Depth point*").SetNthControlPointPosition(0, -20, 30, 51)
        (folder / "table.csv").write_text("HU;density\n-1000;0\n1000;2,0")
        panel.ui.densityTable.setCurrentPath(str(folder / "table.csv"))
        settle()
        curves = panel.ui.depthPlot.curves
        frontMm, leftMm, _backMm, rightMm = curves[2][2][::90]  # R 20 mm to the patient's left, and A to the front
        self.assertAlmostEqual(frontMm, 23.3 * 1.05 + 35.5 * 0.9, delta=2)
        self.assertAlmostEqual(rightMm - leftMm, 40 * 1.05, delta=2)
        self.assertEqual([cell[0] for cell in cells(panel, "Depth MAE (mm)")[:2]], ["✗", "✓"])
        report = self.logic.saveReport(folder / "report.html").read_text("utf-8")
        self.assertRegex(report, r"LPS \(20.0, -30.0, 51.0\) mm.*table\.csv")

        self.saveAndLoadScene(lambda: self.assertEqual(panel.ui.depthPlot.curves, []))
        self.assertEqual(panel.ui.depthPlot.curves, curves)
        slicer.util.getNode("Depth point*").SetNthControlPointPosition(0, 0, 120, 30)
        settle()
        self.assertIn("not inside the body", panel.ui.notes.text)
        self.assertEqual((panel.ui.depthPlot.curves, cells(panel, "MAE (HU)")[1]), ([], "✓ 10.0"))
        panel.ui.densityTable.setCurrentPath("")
        self.assertEqual(panel.settings.densityTable, "")

    def test_closingTheSceneWhileMeasuringLeavesNoResult(self) -> None:
        panel = self._panelWithVolumes()
        qt.QTimer.singleShot(0, lambda: slicer.mrmlScene.Clear())
        panel.ui.buttons["measure"].click()
        settle()
        self.assertEqual((panel.ui.fullTable.lines, slicer.util.getNodesByClass("vtkMRMLTableNode")), ([], []))
        self.assertTrue(panel.ui.controls[0].enabled)

    def _panelWithVolumes(self) -> MeasurePanel:
        """Muscle in a coat of fat, with bone. The CBCT is 100 HU too low, and its correction 10 too high."""
        panel = self.tabs.open("Measure")
        z, y, x = np.mgrid[0:63:3, -126:127:3, -126:127:3]
        ct = np.select([np.hypot(x / 80, y / 55) < 1, np.hypot(x / 120, y / 90) < 1], [50, -100], -1000).astype(
            np.int16
        )
        for centre in ((24, 25, 35), (36, -20, -45)):
            ct[np.linalg.norm(np.stack([z, y, x], axis=-1) - centre, axis=-1) < 14] = 700
        ijkToRas = np.array([[-3.0, 0, 0, 126], [0, -3, 0, 126], [0, 0, 3, 0], [0, 0, 0, 1]])
        for role, offset in (("CBCT", -100), ("Corrected", 10), ("Reference", 0)):
            volume = slicer.util.addVolumeFromArray(np.where(ct > -1000, ct + offset, ct), ijkToRas, role)
            panel.ui.selectors[role].setCurrentNode(volume)
        settle()
        return panel


def _addRoi(panel: MeasurePanel, name: str, centre: tuple[float, ...]) -> slicer.vtkMRMLMarkupsROINode:
    panel.ui.buttons["new"].click()
    roi = panel.settings.roiNodes[-1]
    roi.SetName(name)
    roi.SetCenter(centre)
    settle()
    return roi
