"""Tests of the Train panel and of the logic behind it."""

from pathlib import Path

import slicer

from cbct_correction.training.run import files
from CBCTCorrectionLib.panels.model_selector import ModelSelector
from CBCTCorrectionLib.panels.train import TrainPanel
from CBCTCorrectionLib.preferences import trainedModels
from CBCTCorrectionLib.selftest.support import PanelTest, addScan, openTrainPanel, waitForEnd, waitUntil
from CBCTCorrectionLib.wording import Tone

_TINY = {"steps": 60, "validate_every": 30, "filters": 2, "patch_size": 16, "batch_size": 2, "spacing_mm": 8}


class TrainPanelTests(PanelTest):
    def test_aRunOnAddedPairsIsStoppedResumedAndOfferedForCorrecting(self) -> None:
        # One test, because starting the child takes most of its time.
        panel, folder = openTrainPanel(self), self.folder
        self.assertFalse(panel.startButton.enabled)
        panel.pairsEdit.setCurrentPath(str(folder / "pairs"))
        self._addPairs(panel, folder / "pairs")
        (folder / "pairs" / "b&empty").mkdir()
        panel.runEdit.setCurrentPath(str(run := folder / "my run"))
        panel.networkMenu.setCurrentText("New unet")
        for name, value in _TINY.items():
            panel.optionsForm.editors[name].setValue(value)

        panel.startButton.click()
        waitUntil(lambda: "left" in panel.jobView.progressBar.format or not panel.jobView.busy)
        slicer.mrmlScene.Clear()
        self.assertTrue(panel.jobView.job and not panel.jobView.job.error, panel.jobView.notice.text)
        panel.jobView.cancelButton.click()
        waitForEnd(panel.jobView)
        self.assertIn(run / files.MODEL, trainedModels())
        self.assertEqual((panel.startButton.text, panel.networkMenu.enabled), ("Resume", False))

        panel.startButton.click()
        waitForEnd(panel.jobView)
        self.assertIn("No correction", panel.jobView.notice.text)
        self.assertIn("Left out 'b&empty'", panel.warnings.text)
        series = slicer.util.getNode("Training").GetNthPlotSeriesNode(0)
        plotted = slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetYColumnName())
        self.assertEqual(list(plotted), files.read_history(run)[files.VALIDATION_MAE])
        self.assertEqual(len(plotted), 2)

        self.tabs.open("Correct")
        menu = self.correct.modelSelector.menu
        menu.setCurrentIndex(menu.findText("my run (trained)"))
        self.assertEqual(Path(self.correct.settings.model), run / files.MODEL)
        afresh = ModelSelector(lambda model: None)  # as after a restart, it knows only Slicer's settings
        afresh.show(str(run / files.MODEL))
        self.assertEqual(afresh.menu.currentText, "my run (trained)")

    def _addPairs(self, panel: TrainPanel, pairs: Path) -> None:
        adder, cbct, cts = panel.pairAdder, addScan(), [addScan("CT"), addScan("CT")]
        adder.widget.collapsed = False
        for ct in (cts[0], cts[1], cts[0], cbct):
            adder.cbctSelector.setCurrentNode(cbct)
            adder.ctSelector.setCurrentNode(ct)
            adder.addButton.click()
            self.assertEqual(adder.notice.tone, Tone.ERROR if ct is cbct else Tone.SUCCESS, adder.notice.text)
        first, second, third = (path.read_text() for path in sorted(pairs.glob("*/patient.txt")))
        self.assertTrue(first == third != second)
