"""Tests of the Correct panel and of the logic behind it."""

import os
import signal
import unittest
from pathlib import Path

import qt
import slicer
import vtk

from cbct_correction import CBCTError, CorrectionOptions, Record
from cbct_correction.models.catalog import bundled_models
from cbct_correction.options import DEFAULT_MODEL
from CBCTCorrectionLib import TUTORIAL
from CBCTCorrectionLib.install import ensurePackages
from CBCTCorrectionLib.process import standby
from CBCTCorrectionLib.scene.geometry import gridOf
from CBCTCorrectionLib.scene.results import recordOf, storeRecord
from CBCTCorrectionLib.scene.review import View
from CBCTCorrectionLib.selftest.support import (
    PanelTest,
    addScan,
    hasLegend,
    jobFolders,
    processExists,
    settle,
    shownIn,
    studyOf,
    volumeNames,
    waitForChild,
    waitForEnd,
    waitUntil,
)
from CBCTCorrectionLib.wording import Tone


class CorrectPanelTests(PanelTest):
    def setUp(self) -> None:
        super().setUp()
        self.panel, self.jobView = self.correct, self.correct.jobView
        self._foldersBefore = jobFolders()

    def tearDown(self) -> None:
        self.jobView.cleanup()
        self.assertEqual(jobFolders() - self._foldersBefore, set(), "A copy of the scan was left on disk.")

    def test_sampleIsCorrectedAndShownBesideItsInput(self) -> None:
        self.assertFalse(self.panel.applyButton.enabled)
        self.clickAndWait(self.panel.sampleButton, self.jobView)
        scan, ct = self.panel.inputSelector.currentNode(), slicer.util.getNode("Sample planning CT")
        self.assertEqual((scan.GetName(), self.panel.ctSelector.currentNode()), ("Sample CBCT", ct))
        original = slicer.util.arrayFromVolume(scan).copy()
        self.apply()

        corrected = self.panel.settings.resultVolume
        self.assertEqual(volumeNames(), ["Sample CBCT", "Sample planning CT", "Sample CBCT corrected"])
        self.assertTrue((slicer.util.arrayFromVolume(scan) == original).all())
        truth, result = slicer.util.arrayFromVolume(ct).astype(float), slicer.util.arrayFromVolume(corrected)
        body = truth > -500
        self.assertLess(abs(result - truth)[body].mean(), abs(original - truth)[body].mean())
        self.assertNotEqual(studyOf(corrected), 0)
        self.assertEqual(studyOf(corrected), studyOf(scan))
        self.assertRegex(self.panel.summary.text, "(?s)Sample CBCT corrected.*not verified")
        self.assertNotEqual(self.panel.summary.tone, Tone.SUCCESS)
        if slicer.app.layoutManager():
            self._assertLinkedViews(scan, corrected)

    def test_choicesAndTruncationSurviveSavingTheScene(self) -> None:
        addScan("another CBCT")
        settle()
        self.panel.inputSelector.setCurrentNode(addScan("<b>Zoé</b>"))
        model = self._chooseModelFile(bundled_models()[DEFAULT_MODEL].read_bytes())
        self.panel.optionsForm.editors["device"].setCurrentText("cpu")
        self.panel.optionsForm.editors["overlap"].setValue(0.5)
        self.apply()
        if slicer.app.layoutManager():
            slicer.app.processEvents()
            middleMm = slicer.app.layoutManager().sliceWidget("Red+").sliceLogic().GetSliceOffset()
            self.assertAlmostEqual(middleMm, 16.5, delta=3)
        warnings = self.panel.warnings
        warning = warnings.text
        corrected = slicer.util.getNode("<b>Zoé</b> corrected by modèle 1")
        self.assertEqual(corrected.GetAttribute("CBCTCorrection.Truncated"), "true")

        bundle = str(self.folder / "scène.mrb")
        self.assertTrue(slicer.util.saveScene(bundle))
        slicer.mrmlScene.Clear()
        self.assertEqual((self.panel.settings.model, self.panel.settings.options), (DEFAULT_MODEL, CorrectionOptions()))
        self.assertEqual(self.panel.optionsForm.editors["device"].currentText, CorrectionOptions().device)
        self.assertFalse(warnings.widget.isVisibleTo(self.panel.widget))

        slicer.util.loadScene(bundle)
        self.assertEqual(self.panel.inputSelector.currentNode().GetName(), "<b>Zoé</b>")
        self.assertEqual(Path(self.panel.modelSelector.fileEdit.currentPath), model)
        self.assertEqual(self.panel.optionsForm.editors["device"].currentText, "cpu")
        self.assertEqual(self.panel.optionsForm.editors["overlap"].value, 0.5)
        self.assertTrue(warnings.widget.isVisibleTo(self.panel.widget))
        self.assertEqual((warnings.text, warnings.tone), (warning, Tone.WARNING))
        self.assertEqual(self.panel.summary.widget.textFormat, qt.Qt.PlainText)
        self.panel.optionsForm.defaultsButton.click()
        self.assertEqual(self.panel.settings.options, CorrectionOptions())

    def test_streaksAreRemovedOnRequestAndTheUncertaintyHasALegend(self) -> None:
        addScan()
        settle()
        self.panel.destreak.click()
        self.panel.switches["uncertainty"].click()
        corrected = self.apply()
        self.assertEqual(corrected.GetName(), "CBCT corrected, destreaked")
        errors = self.logic.uncertainty(corrected)
        self.assertGreater(slicer.util.arrayFromVolume(errors).max(), 0)
        if slicer.app.layoutManager():
            self.panel.viewBar.buttons[View.UNCERTAINTY].click()
            self.assertEqual(shownIn("Red+"), [corrected.GetName(), errors.GetName()])
            self.assertEqual((hasLegend("Red", errors), hasLegend("Red+", errors)), (False, True))
        slicer.mrmlScene.RemoveNode(corrected)
        self.assertEqual(volumeNames(), ["CBCT"])

    def test_applyTakesTheProcessThatStandsByAndAnotherFollows(self) -> None:
        waiting = standby.standingBy()
        assert waiting is not None
        waitUntil(lambda: waiting.output.pid)
        self.assertEqual(self._startCorrection(), waiting.output.pid)
        self.jobView.cancelButton.click()
        waitUntil(lambda: standby.standingBy() not in (None, waiting), timeoutSeconds=30)
        standby.dismiss()
        self.assertIsNotNone(self.apply())

    def test_eachModelSaysWhatItIsForAndHelpLinksToTheTutorial(self) -> None:
        selector, purposes = self.panel.modelSelector, set()
        for name in bundled_models():
            selector.menu.setCurrentIndex(selector.menu.findData(name))
            purposes.add(selector.purpose.text)
        self.assertEqual(len(purposes - {""}), len(bundled_models()))
        if TUTORIAL.is_file() and slicer.util.mainWindow():
            self.assertIn(TUTORIAL.as_uri(), slicer.modules.cbctcorrection.helpText)
            self.addCleanup(self.module.tutorial.widget.hide)
            self.module.tutorial.helpBoxes[0].anchorClicked(qt.QUrl(TUTORIAL.as_uri()))
            self.assertIn("Load and correct", self.module.tutorial.widget.toPlainText())

    def test_logicCorrectsATransformedNodeThroughAnAccentedFolder(self) -> None:
        scan, rotation = addScan(), vtk.vtkTransform()
        rotation.RotateX(30)
        parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
        parent.SetMatrixTransformToParent(rotation.GetMatrix())
        scan.SetAndObserveTransformNodeID(parent.GetID())
        fractions: list[float] = []
        self.addCleanup(setattr, slicer.app, "temporaryPath", slicer.app.temporaryPath)
        slicer.app.temporaryPath = str(self.folder)
        corrected = self.logic.correct(scan, progress=lambda fraction, step: fractions.append(fraction))
        self.assertEqual(gridOf(corrected), gridOf(scan))
        self.assertIs(corrected.GetParentTransformNode(), parent)
        self.assertEqual(slicer.util.arrayFromVolume(corrected).dtype, "int16")
        self.assertIsNotNone(recordOf(corrected))
        self.assertTrue(fractions and fractions == sorted(fractions))
        with self.assertRaisesRegex(CBCTError, "neither a model file"):
            self.logic.correct(scan, model="absent")

    def test_aResultIsNotCorrectedAgain(self) -> None:
        storeRecord(volume := addScan(), Record("shading"))
        self.assertRaisesRegex(CBCTError, "already been corrected", self.logic.correct, volume)

    def test_cancelStopsTheProcess(self) -> None:
        pid = self._startCorrection()
        self.assertFalse(self.panel.applyButton.enabled)
        self.jobView.cancelButton.click()
        self._assertEndsWithoutResult(pid, "Cancelled", Tone.INFO)
        self.assertTrue(self.panel.applyButton.enabled)

    @unittest.skipIf(os.name == "nt", "needs POSIX signals")
    def test_cancelKillsAProcessThatHangs(self) -> None:
        pid = self._startCorrection()
        os.kill(pid, signal.SIGSTOP)
        self.jobView.cancelButton.click()
        self._assertEndsWithoutResult(pid, "Cancelled", Tone.INFO)

    def test_deletingTheInputStopsTheProcess(self) -> None:
        pid = self._startCorrection()
        slicer.mrmlScene.RemoveNode(self.panel.settings.inputVolume)
        self._assertEndsWithoutResult(pid, "'CBCT' was deleted", Tone.INFO)
        self.assertFalse(self.panel.applyButton.enabled)

    def test_closingTheSceneStopsTheProcess(self) -> None:
        pid = self._startCorrection()
        slicer.mrmlScene.Clear()
        self._assertEndsWithoutResult(pid, "scene was closed", Tone.INFO)

    def test_movingTheInputsGridDiscardsTheResult(self) -> None:
        pid = self._startCorrection()
        self.panel.inputSelector.currentNode().SetOrigin(5, 0, 0)
        self._assertEndsWithoutResult(pid, "moved or resampled", Tone.ERROR)

    @unittest.skipIf(os.name == "nt", "needs POSIX signals")
    def test_aCrashShowsItsCause(self) -> None:
        pid = self._startCorrection()
        os.kill(pid, signal.SIGSEGV)
        self._assertEndsWithoutResult(pid, "Segmentation fault", Tone.ERROR)
        self.assertIn("most recent call first", self.jobView.log.plainText)

    def test_aFileThatIsNoModelShowsItsName(self) -> None:
        model = self._chooseModelFile(b"not a model")
        self._assertEndsWithoutResult(self._startCorrection(), model.name, Tone.ERROR)

    def test_nothingIsInstalledWithoutConsent(self) -> None:
        if not slicer.app.testingEnabled():
            self.skipTest("would ask the user")
        with self.assertRaisesRegex(CBCTError, "were not installed: scipy"):
            ensurePackages(["scipy>=999"])

    def _chooseModelFile(self, content: bytes) -> Path:
        path = self.folder / "modèle 1.safetensors"
        path.write_bytes(content)
        selector = self.panel.modelSelector
        selector.menu.setCurrentIndex(selector.menu.count - 1)
        selector.fileEdit.setCurrentPath(str(path))
        return path

    def _startCorrection(self) -> int:
        addScan()
        settle()
        self.panel.applyButton.click()
        return waitForChild(self.jobView)

    def _assertEndsWithoutResult(self, pid: int, message: str, tone: Tone) -> None:
        waitForEnd(self.jobView)
        self.assertIn(message, self.jobView.notice.text)
        self.assertEqual(self.jobView.notice.tone, tone)
        self.assertNotIn("CBCT corrected", volumeNames())
        if os.name != "nt":  # There, signal 0 is Ctrl+C.
            waitUntil(lambda: not processExists(pid), timeoutSeconds=10)

    def _assertLinkedViews(self, scan: slicer.vtkMRMLNode, corrected: slicer.vtkMRMLNode) -> None:
        top, bottom = (slicer.app.layoutManager().sliceWidget(name) for name in ("Red", "Red+"))
        for widget, volume in ((top, scan), (bottom, corrected)):
            self.assertTrue(widget.visible)
            self.assertEqual(widget.mrmlSliceCompositeNode().GetBackgroundVolumeID(), volume.GetID())
            self.assertEqual((volume.GetDisplayNode().GetWindow(), volume.GetDisplayNode().GetLevel()), (400, 40))
            widget.sliceView().forceRender()
            picture = widget.sliceView().grab().toImage()
            middleRow = [picture.pixelColor(x, picture.height() // 2).red() for x in range(picture.width())]
            self.assertGreater(max(middleRow), 0, "The view is black.")
        offsetMm = top.sliceLogic().GetSliceOffset() + 3 * scan.GetSpacing()[2]
        top.sliceController().setSliceOffsetValue(offsetMm)
        self.assertAlmostEqual(bottom.sliceLogic().GetSliceOffset(), offsetMm, places=2)
        scan.GetDisplayNode().SetWindowLevel(1500, -600)
        self.assertEqual(corrected.GetDisplayNode().GetLevel(), -600)
