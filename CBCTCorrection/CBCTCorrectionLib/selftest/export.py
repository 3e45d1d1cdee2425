"""Tests of the Export panel and of the logic behind it."""

from pathlib import Path

import numpy as np
import qt
import slicer
import vtk

from cbct_correction import CBCTError
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.export import ExportPanel
from CBCTCorrectionLib.panels.notice import Tone
from CBCTCorrectionLib.scene.results import inputOf
from CBCTCorrectionLib.scene.volumes import gridOf
from CBCTCorrectionLib.selftest.support import Mixin, addScan, emptyDatabase, moduleWidget, waitForChild, waitForEnd

_PATIENT = "Müller^<b>Zoë"


class ExportPanelTests(Mixin):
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
        instance = exported.GetAttribute("DICOM.instanceUIDs").split()[0]
        self.assertEqual(slicer.dicomDatabase.instanceValue(instance, "0008,1010"), "--sCT; 1")

        self._clickExport(panel, qt.QMessageBox.Yes)
        self.assertIn("already holds files", panel.jobView.notice.text)
        corrected.HardenTransform()
        with self.assertRaisesRegex(CBCTError, "moved"):
            CBCTCorrectionLogic().export(corrected, folder / "moved", allowTruncated=True)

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

        folder, template = emptyDatabase(self), addScan()
        voxels = slicer.util.arrayFromVolume(template).copy()
        slicer.mrmlScene.RemoveNode(template)
        writeFractions({folder / "scan": voxels, folder / "other": voxels[::-1]})
        DICOMUtils.importDicom(str(folder / "other"))
        widget = moduleWidget()
        widget.correctPanel.inputSelector.setCurrentNode(importAndLoad(folder / "scan"))
        widget.correctPanel.applyButton.click()
        waitForEnd(widget.correctPanel.jobView)
        self.assertIsNotNone(widget.correctPanel.settings.resultVolume, widget.correctPanel.jobView.notice.text)
        self.addCleanup(widget.tabs.setCurrentIndex, 0)
        widget.tabs.setCurrentIndex(2)
        return widget.exportPanel, folder, widget.exportPanel.volumeSelector.currentNode()

    def _clickExport(self, panel: ExportPanel, answer: int) -> None:
        self.assertTrue(panel.exportButton.enabled, panel.hint.text)
        qt.QTimer.singleShot(0, lambda: qt.QApplication.activeModalWidget().button(answer).click())
        panel.exportButton.click()


def importAndLoad(folder: Path) -> slicer.vtkMRMLScalarVolumeNode:
    from DICOMLib import DICOMUtils

    DICOMUtils.importDicom(str(folder))
    series = slicer.dicomDatabase.seriesForFile(str(folder / "CT.0001.dcm"))
    (nodeId,) = DICOMUtils.loadSeriesByUID([series], enabledPluginClassNames=["DICOMScalarVolumePlugin"])
    return slicer.mrmlScene.GetNodeByID(nodeId)


def writeFractions(scans: dict[Path, np.ndarray]) -> None:
    """Each with a structure set."""
    from pydicom.uid import CTImageStorage, RTStructureSetStorage

    from cbct_correction.io.dicom.attributes import dataset, new_uid, save

    study = {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientName": _PATIENT,
        "PatientID": "1",
        "StudyInstanceUID": "2.25.1",
    }
    for folder, voxels in scans.items():
        folder.mkdir()
        frame = new_uid()
        piece = dataset(**study, SOPClassUID=CTImageStorage, Modality="CT", SeriesInstanceUID=new_uid())
        piece.FrameOfReferenceUID, piece.ImageOrientationPatient, piece.PixelSpacing = frame, [1, 0, 0, 0, 1, 0], [2, 2]
        piece.SamplesPerPixel, piece.PhotometricInterpretation, piece.PixelRepresentation = 1, "MONOCHROME2", 1
        piece.Rows, piece.Columns, piece.BitsAllocated, piece.BitsStored, piece.HighBit = *voxels.shape[1:], 16, 16, 15
        for index, plane in enumerate(voxels):
            piece.SOPInstanceUID, piece.ImagePositionPatient = new_uid(), [-127, -127, 3 * index]
            piece.add_new("PixelData", "OW", plane.tobytes())
            save(piece, folder / f"CT.{index + 1:04}.dcm")
        structures = dataset(**study, SOPClassUID=RTStructureSetStorage, Modality="RTSTRUCT", SOPInstanceUID=new_uid())
        structures.SeriesInstanceUID, structures.RTROIObservationsSequence = new_uid(), [dataset(ObservationNumber=1)]
        structures.StructureSetROISequence = [dataset(ROINumber=1, ReferencedFrameOfReferenceUID=frame)]
        save(structures, folder / "RS.dcm")
