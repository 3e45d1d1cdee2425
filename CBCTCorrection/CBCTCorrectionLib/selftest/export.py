"""Tests of the Export panel and of the logic behind it."""

from pathlib import Path

import numpy as np
import qt
import slicer
import vtk

from cbct_correction import CBCTError
from CBCTCorrectionLib.panels.export import ExportPanel
from CBCTCorrectionLib.scene.geometry import gridOf
from CBCTCorrectionLib.scene.results import inputOf
from CBCTCorrectionLib.selftest.scans import importAndLoad, writeSeries
from CBCTCorrectionLib.selftest.support import PanelTest, addScan, waitForChild, waitForEnd
from CBCTCorrectionLib.wording import Tone


class ExportPanelTests(PanelTest):
    def test_aDicomScanGoesBackOnTopOfItsOriginalAndOfNoOther(self) -> None:
        # One test, because a database and a correction take most of its time.
        panel, folder, corrected = self._correctDicomScan()
        self._exportWithItsScan(panel, folder, corrected)
        self._exportWithoutItsScan(panel, folder / "second", corrected)

    def _exportWithItsScan(self, panel: ExportPanel, folder: Path, corrected: slicer.vtkMRMLScalarVolumeNode) -> None:
        self.assertFalse(panel.seriesSelector.seriesMenu.enabled)
        self.assertIn("Zoë", panel.seriesSelector.patientMenu.currentText)
        self.assertFalse(panel.exportButton.enabled)
        self.addCleanup(panel._onEquipmentEdited, panel.equipmentForm.options)
        station = panel.equipmentForm.editors["station_name"]
        station.selectAll()
        station.insert("--sCT; 1")
        shift, matrix = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode"), vtk.vtkMatrix4x4()
        matrix.SetElement(0, 3, 15)
        shift.SetMatrixTransformToParent(matrix)
        corrected.SetAndObserveTransformNodeID(shift.GetID())
        panel.folderEdit.setCurrentPath(str(folder / "out"))
        self.assertIn("without its transform", panel.hint.text)

        self._clickExport(panel, qt.QMessageBox.No)
        self.assertFalse(panel.jobView.busy)
        self._clickExport(panel, qt.QMessageBox.Yes)
        waitForChild(panel.jobView)
        panel.jobView.cancelButton.click()
        waitForEnd(panel.jobView)
        self.assertEqual({path.name for path in folder.iterdir()}, {"database", "scan", "other"})

        self._clickExport(panel, qt.QMessageBox.Yes)
        waitForEnd(panel.jobView)
        self.assertIn("12 CT slices, 1 RTSTRUCT", panel.jobView.notice.text)
        exported = importAndLoad(folder / "out")
        self.assertIn("TRUNCATED", exported.GetName())
        np.testing.assert_allclose(gridOf(exported), gridOf(inputOf(corrected)), atol=1e-4)
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(exported), slicer.util.arrayFromVolume(corrected))
        self.assertRaisesRegex(CBCTError, "already been corrected", self.logic.correct, exported)
        instance = exported.GetAttribute("DICOM.instanceUIDs").split()[0]
        self.assertEqual(slicer.dicomDatabase.instanceValue(instance, "0008,1010"), "--sCT; 1")

        self._clickExport(panel, qt.QMessageBox.Yes)
        self.assertIn("already holds files", panel.jobView.notice.text)
        corrected.HardenTransform()
        with self.assertRaisesRegex(CBCTError, "moved"):
            self.logic.export(corrected, folder / "moved", allowTruncated=True)

    def _exportWithoutItsScan(
        self, panel: ExportPanel, folder: Path, corrected: slicer.vtkMRMLScalarVolumeNode
    ) -> None:
        slicer.mrmlScene.RemoveNode(inputOf(corrected))
        panel.enter()
        menus = panel.seriesSelector
        menus.patientMenu.setCurrentIndex(0)
        panel.folderEdit.setCurrentPath(str(folder / "out"))
        self.assertFalse(panel.exportButton.enabled)
        menus.patientMenu.setCurrentIndex(1)
        other = slicer.dicomDatabase.seriesForFile(str(folder.with_name("other") / "CT.0001.dcm"))
        menus.seriesMenu.setCurrentIndex(menus.seriesMenu.findData(other))
        self._clickExport(panel, qt.QMessageBox.Yes)
        waitForEnd(panel.jobView)
        self.assertIn("not corrected from this DICOM series", panel.jobView.notice.text)
        self.assertFalse((folder / "out").exists())

        panel.patientOnly.click()
        self._clickExport(panel, qt.QMessageBox.Yes)
        waitForEnd(panel.jobView)
        self.assertEqual(panel.jobView.notice.tone, Tone.SUCCESS, panel.jobView.notice.text)
        self.assertEqual(len(list((folder / "out").iterdir())), 12)

        panel.volumeSelector.setCurrentNode(addScan())
        self.assertEqual((menus.series, panel.patientOnly.checked, panel.exportButton.enabled), ("", False, False))
        self.assertIn("Choose a corrected volume", panel.hint.text)

    def _correctDicomScan(self) -> tuple[ExportPanel, Path, slicer.vtkMRMLScalarVolumeNode]:
        """With two fractions of one patient in a database of its own."""
        from DICOMLib import DICOMUtils

        self.openEmptyDatabase()
        folder, voxels = self.folder, slicer.util.arrayFromVolume(template := addScan()).copy()
        slicer.mrmlScene.RemoveNode(template)
        writeSeries(folder / "scan", voxels)
        writeSeries(folder / "other", voxels[::-1])
        DICOMUtils.importDicom(str(folder / "other"))
        importAndLoad(folder / "scan")
        self.apply()
        panel = self.tabs.open("Export")
        return panel, folder, panel.volumeSelector.currentNode()

    def _clickExport(self, panel: ExportPanel, answer: int) -> None:
        self.assertTrue(panel.exportButton.enabled, panel.hint.text)
        qt.QTimer.singleShot(0, lambda: qt.QApplication.activeModalWidget().button(answer).click())
        panel.exportButton.click()
