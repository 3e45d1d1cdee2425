"""Tests of choosing and refusing volumes that come from the DICOM database."""

from typing import Any

import numpy as np
import slicer

from cbct_correction import CBCTError
from CBCTCorrectionLib.selftest.scans import (
    CONE_BEAM,
    CT_CORNER_MM,
    FAN_BEAM,
    addRegistration,
    importAndLoad,
    patient,
    writeSeries,
)
from CBCTCorrectionLib.selftest.support import PanelTest, cells, settle


class DicomTests(PanelTest):
    def setUp(self) -> None:
        super().setUp()
        self.openEmptyDatabase()
        self.ctHu, self.scanHu = patient()
        self.headers: dict[slicer.vtkMRMLScalarVolumeNode, Any] = {}

    def test_theCbctAndItsCtArePreselectedAndANewPatientOrADeletionClearsThem(self) -> None:
        panel, ct = self.correct, self._loadCt()
        self.assertIsNone(panel.inputSelector.currentNode())
        scan = self._loadScan()
        self.assertEqual((panel.inputSelector.currentNode(), panel.ctSelector.currentNode()), (scan, ct))
        self.assertFalse(panel.switches["guided"].checked)
        measure = self.tabs.open("Measure")
        measure.ui.buttons["new"].click()
        self.assertEqual(list(measure.settings.volumes.values()), [scan, ct])

        other = self._loadScan(PatientID="12")
        self.assertEqual((panel.inputSelector.currentNode(), panel.ctSelector.currentNode()), (other, None))
        self.tabs.open("Measure")
        self.assertEqual((list(measure.settings.volumes.values()), measure.settings.roiNodes), ([other], []))
        panel.ctSelector.setCurrentNode(ct)
        panel.switches["extend"].click()
        slicer.mrmlScene.RemoveNode(other)
        settle()
        self.assertEqual((panel.inputSelector.currentNode(), panel.ctSelector.currentNode()), (None, None))
        self.assertEqual((panel.settings.extend, measure.ui.selectors["CBCT"].currentNode()), (False, None))

    def test_missingSlicesMrPetAndAnotherCbctAsGuideAreRefused(self) -> None:
        scan = self._loadScan()
        wrong = {
            "Slices are missing": self._loadScan(kept=[*range(8), *range(10, 24)]),
            "MR": self._loadScan(Modality="MR", SOPClassUID="1.2.840.10008.5.1.4.1.1.4"),
            "PET": self._loadScan(Modality="PT", SOPClassUID="1.2.840.10008.5.1.4.1.1.128"),
        }
        for cause, volume in wrong.items():
            self.correct.inputSelector.setCurrentNode(volume)
            self.correct.applyButton.click()
            self.assertIn(cause, self.correct.jobView.notice.text)
            self.logic.measureSettings()["CBCT"] = volume
            self.assertRaisesRegex(CBCTError, cause, self.logic.measure)
        for cause, ct in (("is a CBCT", self._loadScan()), ("is a CBCT", scan), ("MR", wrong["MR"])):
            self.assertRaisesRegex(CBCTError, cause, self.logic.correct, scan, planningCt=ct)
        self.assertRaisesRegex(CBCTError, "needs a planning CT", self.logic.correct, scan, extend=True)

    def test_aPlanningCtWithMixedSpacingIsResampled(self) -> None:
        self._loadCt(kept=[*range(0, 10, 2), *range(10, 26), *range(27, 36, 2)])
        self._loadScan()
        panel = self.tabs.open("Measure")
        panel.ui.buttons["measure"].click()
        ct = panel.ui.selectors["Reference"].currentNode()
        self.assertEqual((ct.GetSpacing(), ct.GetParentTransformNode()), ((2, 2, 3), None), panel.jobView.notice.text)
        np.testing.assert_array_equal(slicer.util.arrayFromVolume(ct)[10:26], self.ctHu[10:26])
        self.assertTrue(cells(panel, "MAE (HU)")[0].startswith("✗"))

    def test_eachFractionGetsItsOwnRegistrationAndAmongSeveralTheUserChooses(self) -> None:
        ct, first, second = self._loadCt(), self._loadScan(leftMm=30), self._loadScan(leftMm=-27)
        for number, (scan, leftMm) in enumerate([(first, 30), (second, -27), (second, -26)]):
            addRegistration(self.folder / f"REG{number}.dcm", self.headers[scan], self.headers[ct], leftMm)
        self.correct.refresh()
        self.correct.switches["guided"].click()
        self.correct.applyButton.click()
        self.assertIn("2 registrations", self.correct.jobView.notice.text)

        panel, errors = self.tabs.open("Measure"), set()
        for scan, expected in ((first, {-30}), (second, {26, 27})):
            panel.ui.selectors["CBCT"].setCurrentNode(scan)
            settle()
            menu, shifts = panel.ui.registrationMenu.widget, set()
            for registration in self.logic.registrations(scan, ct):
                if scan is second:
                    menu.setCurrentIndex(index := menu.findData(registration.uid))
                    menu.activated(index)
                panel.ui.buttons["measure"].click()
                self.assertEqual(menu.currentText, registration.label)
                shifts.add(round(slicer.util.arrayFromTransformMatrix(ct.GetParentTransformNode())[0, 3]))
                errors.add(cells(panel, "MAE (HU)")[0])
            self.assertEqual(shifts, expected)
        self.assertEqual(len(errors), 2, "Both right registrations must give the same error.")

    def test_anotherPatientsCtIsRefusedUnlessThatIsMeant(self) -> None:
        ct, scan = self._loadCt(PatientID="12"), self._loadScan()
        self.assertIsNone(self.correct.ctSelector.currentNode())
        self.correct.ctSelector.setCurrentNode(ct)
        self.correct.applyButton.click()
        self.assertIn("different patient IDs", self.correct.jobView.notice.text)
        self.assertTrue(self.correct.switches["samePatient"].isVisibleTo(self.correct.widget))
        panel = self.tabs.open("Measure")
        for name in ("measure", "register"):
            panel.ui.buttons[name].click()
            self.assertIn("different patient IDs", panel.jobView.notice.text)
        panel.ui.samePatient.click()
        panel.ui.buttons["measure"].click()
        self.assertTrue(cells(panel, "MAE (HU)")[0].startswith("✗"))
        panel.ui.selectors["Reference"].setCurrentNode(scan)
        settle()
        self.assertFalse(panel.ui.samePatient.checked)

    def _loadScan(self, leftMm: float = 0, **more: Any) -> slicer.vtkMRMLScalarVolumeNode:
        return self._load(self.scanHu, (leftMm - 127, -127, 0), **CONE_BEAM, **more)

    def _loadCt(self, **more: Any) -> slicer.vtkMRMLScalarVolumeNode:
        return self._load(self.ctHu, CT_CORNER_MM, **FAN_BEAM, **more)

    def _load(self, hu: np.ndarray, cornerMm: tuple[float, ...], **more: Any) -> slicer.vtkMRMLScalarVolumeNode:
        header = writeSeries(folder := self.folder / f"series {len(self.headers)}", hu, cornerMm, **more)
        self.headers[volume := importAndLoad(folder)] = header
        settle()
        return volume
