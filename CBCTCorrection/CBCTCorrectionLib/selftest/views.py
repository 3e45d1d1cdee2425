"""Tests of the views of a result, and of the room that the module takes."""

import slicer

from cbct_correction import Record
from CBCTCorrectionLib.scene.results import addCorrectedVolume
from CBCTCorrectionLib.scene.review import View
from CBCTCorrectionLib.scene.volumes import imageOf, volumeFrom
from CBCTCorrectionLib.selftest.scans import CT_CORNER_MM, addImage, patient
from CBCTCorrectionLib.selftest.support import PanelTest, hasLegend, settle, shownIn


class ViewTests(PanelTest):
    def setUp(self) -> None:
        super().setUp()
        self.needWindow()
        ctHu, scanHu = patient()
        addImage(ctHu, "CT", CT_CORNER_MM)
        scan = addImage(scanHu, "CBCT")
        settle()
        self.corrected = addCorrectedVolume(scan, volumeFrom(imageOf(scan) + 100), Record("shading"), "shading")
        self.correct.settings.resultVolume = self.corrected

    def test_eachViewIsOneClickAndItsMapsLeaveWithTheResult(self) -> None:
        buttons = self.correct.viewBar.buttons
        self.assertFalse(buttons[View.UNCERTAINTY].enabled)
        for view, name, expected in (
            (View.BEFORE_AFTER, "Red+", ["CBCT corrected"]),
            (View.WITH_CT, "Slice7", ["Planning CT as placed"]),
            (View.FUSION, "Red+", ["CBCT in green", "CT in magenta"]),
            (View.CHECKERBOARD, "Red+", ["Checkerboard"]),
            (View.CHANGE, "Red+", ["Change"]),
        ):
            buttons[view].click()
            settle()
            self.assertEqual(shownIn(name), expected)
        change = slicer.mrmlScene.GetFirstNodeByName("Change")
        self.assertEqual((hasLegend("Red", change), hasLegend("Red+", change)), (False, True))
        slicer.mrmlScene.RemoveNode(self.corrected)
        self.assertEqual(len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")), 2)
        self.assertEqual(slicer.util.getNodesByClass("vtkMRMLColorLegendDisplayNode"), [])

    def test_everyTabFitsALaptopsScreenBesideSixOrNineViews(self) -> None:
        window = slicer.util.mainWindow()
        self.addCleanup(window.setGeometry, window.geometry)
        heights = {}
        for view in (View.BEFORE_AFTER, View.WITH_CT):
            self.tabs.open("Correct").viewBar.buttons[view].click()
            for index in range(self.tabs.widget.count):
                self.tabs.widget.setCurrentIndex(index)
                settle()
                window.resize(1366, 700)  # The rest of the height is the window's frame and the task bar.
                settle()
                self.assertEqual((window.width, window.height), (1366, 700))
                heights[self.tabs.widget.tabText(index)] = self.tabs.widget.minimumSizeHint.height()
        self.assertLess(heights["Export"], heights["Measure"], "A tall tab must not make the others scroll.")
