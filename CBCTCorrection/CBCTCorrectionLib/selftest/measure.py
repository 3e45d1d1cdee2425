"""Tests of the Measure panel."""

from __future__ import annotations

import csv
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import qt
import slicer

from cbct_correction import CBCTError
from CBCTCorrectionLib.panels.notice import Tone
from CBCTCorrectionLib.scene.results import CorrectionRecord
from CBCTCorrectionLib.selftest.support import Mixin, emptyDatabase, moduleWidget, waitForEnd

if TYPE_CHECKING:
    from CBCTCorrectionLib.panels.measure import MeasurePanel

_NAME = '=<b>"Zoé"</b>'


class MeasurePanelTests(Mixin):
    def test_tableFollowsADraggedRoiAndDropsStaleResults(self) -> None:
        panel = _panelWithVolumes()
        panel.ui.buttons["measure"].click()
        self.assertEqual(cells(panel, "MAE (HU)"), ["✗ 100.0", "✓ 10.0", ""])
        roi = _addRoi(panel, "Probe", (0, 0, 30))
        self.assertEqual(cells(panel, "Probe: mean (HU)"), ["-50.0", "60.0", "50.0"])
        self.assertEqual(cells(panel, "Probe: SD (HU)")[0], "not measurable: zero variance")
        for centre, expected in (((100, 0, 30), "-100.0"), ((0, 0, 900), "not measurable: outside the volume")):
            roi.SetCenter(centre)
            slicer.app.processEvents()
            self.assertEqual(cells(panel, "Probe: mean (HU)")[2], expected)
        panel.ui.tolerancesForm.editors["max_mae_hu"].setValue(5)
        slicer.app.processEvents()
        self.assertEqual(cells(panel, "MAE (HU)")[1], "✗ 10.0")

        slicer.util.arrayFromVolume(panel.settings.volumes["Corrected"])[5] += 1
        slicer.util.arrayFromVolumeModified(panel.settings.volumes["Corrected"])
        slicer.app.processEvents()
        self.assertEqual((panel.ui.results.lines, panel.settings["Table"]), ([], None))

    def test_aMisalignedCtIsRefusedUntilItIsRegistered(self) -> None:
        panel = _panelWithVolumes()
        ct = panel.settings.volumes["Reference"]
        ct.SetOrigin(np.add(ct.GetOrigin(), (22, -14, 0)))
        panel.ui.buttons["measure"].click()
        self.assertIn("not aligned", panel.ui.notice.text)
        self.assertEqual(panel.ui.results.lines, [])
        panel.ui.buttons["register"].click()
        ct.SetOrigin(np.add(ct.GetOrigin(), (1, 0, 0)))
        waitForEnd(panel.ui.jobView)
        self.assertIn("moved or edited", panel.ui.jobView.notice.text)
        self.assertIsNone(ct.GetParentTransformNode())
        ct.SetOrigin(np.add(ct.GetOrigin(), (-1, 0, 0)))
        panel.update()
        panel.ui.buttons["register"].click()
        self.assertTrue(panel.ui.jobView.busy)
        waitForEnd(panel.ui.jobView)
        self.assertEqual(panel.ui.notice.text, "")
        shift = slicer.util.arrayFromTransformMatrix(ct.GetParentTransformNode())[:3, 3]
        self.assertLess(np.linalg.norm(shift - (-22, 14, 0)), 1)
        self.assertTrue(cells(panel, "MAE (HU)")[1].startswith("✓"))

    def test_eachFractionGetsItsOwnDicomRegistration(self) -> None:
        panel, folder = _panelWithVolumes(), emptyDatabase(self)
        first, ct = panel.settings.volumes["CBCT"], panel.settings.volumes["Reference"]
        second = slicer.modules.volumes.logic().CloneVolume(first, "Second fraction")
        panel.settings["Corrected"] = None
        for volume, frame, shiftMm in ((first, "1.1", 30), (second, "1.4", 27), (ct, "1.2", 0)):
            volume.SetOrigin(np.add(volume.GetOrigin(), (-shiftMm, 0, 0)))
            volume.SetAttribute("DICOM.instanceUIDs", addDicom(folder, Modality="CT", FrameOfReferenceUID=frame))
            step = {"FrameOfReferenceTransformationMatrix": [1, 0, 0, -shiftMm, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]}
            item = {"FrameOfReferenceUID": frame, "MatrixRegistrationSequence": [{"MatrixSequence": [step]}]}
            addDicom(folder, Modality="REG", FrameOfReferenceUID="1.2", RegistrationSequence=[item])
        self.assertEqual(moduleWidget().logic.measure()["mae"], [100])
        self.assertEqual(ct.GetParentTransformNode().GetName(), "Reference DICOM registration")
        for scan in (second, first):
            panel.ui.selectors["CBCT"].setCurrentNode(scan)
            panel.ui.buttons["measure"].click()
            self.assertEqual(cells(panel, "MAE (HU)")[0], "✗ 100.0")

    def test_anotherPatientsCtIsRefusedUnlessThatIsMeant(self) -> None:
        panel, folder = _panelWithVolumes(), emptyDatabase(self)
        for role in ("CBCT", "Reference"):
            panel.settings.volumes[role].SetAttribute("DICOM.instanceUIDs", addDicom(folder, PatientID=role))
        for name, notice in (("measure", panel.ui.notice), ("register", panel.ui.jobView.notice)):
            panel.ui.buttons[name].click()
            self.assertIn("different patient IDs", notice.text)
        self.assertRaisesRegex(CBCTError, "different patient IDs", moduleWidget().logic.measure)
        panel.ui.samePatient.click()
        panel.ui.buttons["measure"].click()
        self.assertEqual(cells(panel, "MAE (HU)")[1], "✓ 10.0")
        panel.ui.selectors["Corrected"].setCurrentNode(None)
        slicer.app.processEvents()
        self.assertFalse(panel.ui.samePatient.checked)

    def test_roisPlotsAndResultsSurviveSavingTheScene(self) -> None:
        panel, folder = _panelWithVolumes(), Path(self.enterContext(tempfile.TemporaryDirectory()))
        panel.ui.buttons["automatic"].click()
        self.assertEqual(cells(panel, "SNU of fat")[2], "0.000")
        _addRoi(panel, _NAME, (0, 0, 30))
        row = panel.ui.roiList.widget.rowCount - 1
        panel.ui.roiList.widget.cellWidget(row, 1).setCurrentText("bladder")
        panel.ui.roiList.widget.item(row, 2).setText("fifty")
        self.assertEqual(panel.ui.notice.tone, Tone.ERROR)
        panel.ui.roiList.widget.item(row, 2).setText("55,5")
        for name in ("histogram", "profile", "errorMap"):
            panel.ui.buttons[name].click()
        self.assertEqual(slicer.util.arrayFromVolume(panel.settings["ErrorMap"]).max(), 10)
        if slicer.app.layoutManager():
            legend = slicer.modules.colors.logic().GetColorLegendDisplayNode(panel.settings["ErrorMap"])
            view = slicer.app.layoutManager().sliceWidget("Red").sliceView()
            shown = view.displayableManagerByClassName("vtkMRMLColorLegendDisplayableManager")
            self.assertTrue(shown.GetColorLegendActor(legend).GetVisibility())
        slicer.util.updateMarkupsControlPointsFromArray(panel.settings["Line"], np.array([(0, 0, 30.0), (100, 0, 30)]))
        slicer.app.processEvents()
        profile = slicer.util.arrayFromTableColumn(panel.settings["ProfileTable"], "Reference")
        self.assertEqual(profile[[0, -1]].tolist(), [50, -100])
        self.assertEqual(cells(panel, f"{_NAME}: mean (HU)")[:2], ["✗ -50.0", "✓ 60.0"])

        lines = panel.ui.results.lines
        self.assertTrue(slicer.util.saveScene(str(folder / "scene.mrb")))
        slicer.mrmlScene.Clear()
        self.assertEqual(panel.ui.results.lines, [])
        slicer.util.loadScene(str(folder / "scene.mrb"))
        slicer.app.processEvents()
        self.assertEqual(panel.ui.results.lines, lines)
        self.assertEqual((panel.actions.rois[-1].tissue, panel.actions.rois[-1].expected_hu), ("bladder", 55.5))
        self.assertTrue(panel.settings["Histogram"] and panel.settings["ErrorMap"])
        panel.settings.roiNodes[-1].SetCenter(100, 0, 30)
        slicer.app.processEvents()
        self.assertEqual(cells(panel, f"{_NAME}: mean (HU)")[2], "-100.0")

    def test_csvTemplateAndReportKeepNamesAsText(self) -> None:
        panel, folder = _panelWithVolumes(), Path(self.enterContext(tempfile.TemporaryDirectory(prefix="à moi ")))
        CorrectionRecord("shading", "c0ffee", "cpu", False, ()).storeOn(panel.settings.volumes["Corrected"])
        panel.settings.volumes["Corrected"].SetName("-" + _NAME)
        _addRoi(panel, _NAME, (0, 0, 30))
        _addRoi(panel, "-fat", (100, 0, 30))
        panel.settings.contrast = (_NAME, "-fat")
        panel.attempt(lambda: panel.actions.exportCsv(folder / "table.csv"))
        with (folder / "table.csv").open(encoding="utf-8-sig") as file:
            self.assertIn(["ROIs", f"'{_NAME}: mean (HU)", "-50.0", "60.0", "50.0"], [r[:5] for r in csv.reader(file)])
        panel.attempt(lambda: panel.ui.saveReport(folder / "report.html"))
        waitForEnd(panel.ui.jobView)
        self.assertEqual(panel.ui.jobView.notice.tone, Tone.SUCCESS, panel.ui.jobView.notice.text)
        report = (folder / "report.html").read_text("utf-8")
        for text in ("CNR of =&lt;b&gt;&#34;Zoé&#34;&lt;/b&gt; against -fat", "c0ffee", "10.0 (pass)"):
            self.assertIn(text, report)

        panel.attempt(lambda: panel.actions.saveTemplate(folder / "mine.json"))
        panel.settings.roiNodes, panel.settings["Reference"] = [], None
        panel.attempt(lambda: panel.actions.loadRois(folder / "mine.json"))
        self.assertEqual(cells(panel, f"{_NAME}: mean (HU)"), ["✗ -50.0", "✓ 60.0"])

    def test_depthFollowsItsPointAndTheClinicsTableAndIsSaved(self) -> None:
        panel, folder = _panelWithVolumes(), Path(self.enterContext(tempfile.TemporaryDirectory()))
        panel.ui.buttons["depth"].click()
        slicer.util.getNode("Depth point*").SetNthControlPointPosition(0, -20, 30, 51)
        (folder / "table.csv").write_text("HU;density\n-1000;0\n1000;2,0")
        panel.ui.densityTable.setCurrentPath(str(folder / "table.csv"))
        slicer.app.processEvents()
        curves = panel.ui.depthPlot.curves
        frontMm, leftMm, _backMm, rightMm = curves[2][2][::90]  # R 20 mm to the patient's left, and A to the front
        self.assertAlmostEqual(frontMm, 23.3 * 1.05 + 35.5 * 0.9, delta=2)
        self.assertAlmostEqual(rightMm - leftMm, 40 * 1.05, delta=2)
        self.assertEqual([cell[0] for cell in cells(panel, "Depth MAE (mm)")[:2]], ["✗", "✓"])
        report = moduleWidget().logic.saveReport(folder / "report.html").read_text("utf-8")
        self.assertRegex(report, r"LPS \(20.0, -30.0, 51.0\) mm.*table\.csv")

        self.assertTrue(slicer.util.saveScene(str(folder / "scene.mrb")))
        slicer.mrmlScene.Clear()
        self.assertEqual(panel.ui.depthPlot.curves, [])
        slicer.util.loadScene(str(folder / "scene.mrb"))
        slicer.app.processEvents()
        self.assertEqual(panel.ui.depthPlot.curves, curves)
        slicer.util.getNode("Depth point*").SetNthControlPointPosition(0, 0, 120, 30)
        slicer.app.processEvents()
        self.assertIn("not inside the body", panel.ui.notes.text)
        self.assertEqual((panel.ui.depthPlot.curves, cells(panel, "MAE (HU)")[1]), ([], "✓ 10.0"))

    def test_closingTheSceneWhileMeasuringLeavesNoResult(self) -> None:
        panel = _panelWithVolumes()
        qt.QTimer.singleShot(0, lambda: slicer.mrmlScene.Clear())
        panel.ui.buttons["measure"].click()
        slicer.app.processEvents()
        self.assertEqual((panel.ui.results.lines, slicer.util.getNodesByClass("vtkMRMLTableNode")), ([], []))
        self.assertTrue(panel.widget.enabled)


def _panelWithVolumes() -> MeasurePanel:
    """Muscle in a coat of fat, with two balls of bone. The CBCT is 100 HU too low, and its correction 10 too high."""
    slicer.mrmlScene.Clear()
    module = moduleWidget()
    module.tabs.setCurrentIndex(1)
    z, y, x = np.mgrid[0:63:3, -126:127:3, -126:127:3]
    ct = np.select([np.hypot(x / 80, y / 55) < 1, np.hypot(x / 120, y / 90) < 1], [50, -100], -1000).astype(np.int16)
    for centre in ((24, 25, 35), (36, -20, -45)):
        ct[np.linalg.norm(np.stack([z, y, x], axis=-1) - centre, axis=-1) < 14] = 700
    ijkToRas = np.array([[-3.0, 0, 0, 126], [0, -3, 0, 126], [0, 0, 3, 0], [0, 0, 0, 1]])
    for role, offset in (("CBCT", -100), ("Corrected", 10), ("Reference", 0)):
        volume = slicer.util.addVolumeFromArray(np.where(ct > -1000, ct + offset, ct), ijkToRas, role)
        module.measurePanel.ui.selectors[role].setCurrentNode(volume)
    slicer.app.processEvents()
    return module.measurePanel


def _addRoi(panel: MeasurePanel, name: str, centre: tuple[float, ...]) -> slicer.vtkMRMLMarkupsROINode:
    panel.ui.buttons["new"].click()
    roi = panel.settings.roiNodes[-1]
    roi.SetName(name)
    roi.SetCenter(centre)
    slicer.app.processEvents()
    return roi


def cells(panel: MeasurePanel, label: str) -> list[str]:
    """What the table widget shows for each volume, with footnotes spelt out."""
    footnotes = dict(line.split(" ", 1) for line in panel.ui.footnotes.text.splitlines())
    table = panel.ui.results.widget
    row = [table.item(n, 0).text().strip() for n in range(table.rowCount)].index(label)
    return [footnotes.get(text := table.item(row, n).text(), text) for n in range(1, table.columnCount)]


def addDicom(folder: Path, **attributes: Any) -> str:
    """Puts a header with no image into the database, and returns its instance's UID."""
    import pydicom

    def dataset(entries: dict[str, Any]) -> pydicom.Dataset:
        made = pydicom.Dataset()
        for key, value in entries.items():
            setattr(made, key, list(map(dataset, value)) if key.endswith("Sequence") else value)
        return made

    uid = pydicom.uid.generate_uid()
    header = dataset({"PatientID": "Phantom", "PatientName": "Phantom", "StudyInstanceUID": "1.3"} | attributes)
    header.SOPClassUID, header.SOPInstanceUID, header.SeriesInstanceUID = pydicom.uid.RawDataStorage, uid, uid[:-1]
    header.is_little_endian, header.is_implicit_VR = True, True
    header.save_as(folder / f"{uid}.dcm", write_like_original=False)
    slicer.dicomDatabase.insert(str(folder / f"{uid}.dcm"), False, False)
    return uid
