"""Tests of the Dose panel."""

import unittest
from datetime import date

import numpy as np
import slicer

from cbct_correction.dose.sample.arc_plan import arc_plan
from cbct_correction.dose.sample.export_writing import ExportWriter
from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.structure import Structure
from CBCTCorrectionLib.panels.dose import DosePanel
from CBCTCorrectionLib.requirements import DOSE_REQUIREMENTS, missingRequirements
from CBCTCorrectionLib.selftest.scans import CT_CORNER_MM, patient
from CBCTCorrectionLib.selftest.support import PanelTest, hasLegend, shownIn, volumeNames
from CBCTCorrectionLib.wording import Tone


class DosePanelTests(PanelTest):
    @unittest.skipIf(missingRequirements(DOSE_REQUIREMENTS), "needs PyDoseRT, which the Dose tab installs")
    def test_aCourseIsCalculatedShownAndJudgedAgainWhenALevelChanges(self) -> None:
        panel = self._chooseExport()
        for name, value in {"grid_mm": 8, "arc_step_degrees": 45}.items():
            panel.optionsForm.editors[name].setValue(value)
        panel.levelsForm.editors["min_gamma_percent"].setValue(0)
        self.clickAndWait(panel.calculateButton, panel.jobView)
        self.assertEqual(panel.summary.text, "No action level was crossed on 1 scan.")
        target = next(line for line in panel.structures.lines if line["label"] == "PTV")
        plannedGy, todayGy = map(float, target["cells"][0]["text"].split(" → "))
        self.assertAlmostEqual(todayGy, plannedGy, delta=1)
        self.assertIn("borrowed", panel.notes.text)
        self.assertIn("PTV today (Gy)", self._chartColumns())
        if slicer.app.layoutManager():
            panel.differenceButton.click()
            self.assertEqual(shownIn("Red")[1], name := "Scan 1, 2024-03-04 dose less the plan's")
            self.assertTrue(hasLegend("Red", slicer.mrmlScene.GetFirstNodeByName(name)))

        panel.chartMenu.setCurrentIndex(panel.chartMenu.findData("Target mean dose"))
        panel.levelsForm.editors["target_mean_percent"].setValue(0)
        self.assertEqual((panel.summary.tone, panel.jobView.busy), (Tone.ERROR, False))
        self.assertIn("Upper level", self._chartColumns())
        self.assertIsNone(self.tabs.open("Correct").inputSelector.currentNode())
        panel.exportEdit.setCurrentPath(str(self.folder / "another patient"))
        self.assertEqual((panel.results, volumeNames()), (None, []))

    def test_nothingIsInstalledWithoutConsent(self) -> None:
        if not (slicer.app.testingEnabled() and missingRequirements(DOSE_REQUIREMENTS)):
            self.skipTest("would ask the user, or has nothing to install")
        panel = self._chooseExport()
        panel.calculateButton.click()
        self.assertIn("were not installed", panel.jobView.notice.text)
        self.assertFalse((self.folder / "results").exists())

    def _chooseExport(self) -> DosePanel:
        """Of a patient who has not changed since the plan. The user's choices are put back afterwards."""
        panel, (ctHu, scanHu), axes = self.tabs.open("Dose"), patient(), np.diag([2.0, 2, 3])
        grid = VoxelGrid(ctHu.shape, affine(axes, CT_CORNER_MM))
        ball = np.linalg.norm(grid.positions(np.moveaxis(np.indices(grid.shape), 0, -1)) - (0, 0, 36), axis=-1) < 18
        target = Structure.from_mask("PTV", ball, grid, kind="target")
        export = ExportWriter(self.folder / "export", grid.image(ctHu), [target], arc_plan((0, 0, 36), 18))
        export.add_scan(
            VoxelGrid(scanHu.shape, affine(axes, (-127, -127, 0))).image(scanHu), date(2024, 3, 4), np.eye(4)
        )
        self.addCleanup(panel._onLevelsEdited, panel.levelsForm.options)
        self.addCleanup(panel.optionsForm.show, panel.optionsForm.options)
        self.addCleanup(panel.jobView.cleanup)
        for edit, name in ((panel.exportEdit, "export"), (panel.resultsEdit, "results")):
            self.addCleanup(edit.setCurrentPath, "")
            edit.setCurrentPath(str(self.folder / name))
        panel.levelsForm.defaultsButton.click()
        return panel

    def _chartColumns(self) -> list[str]:
        table = self.logic.getParameterNode().GetNodeReference("DoseChart").GetNthPlotSeriesNode(0).GetTableNode()
        return list(map(table.GetColumnName, range(table.GetNumberOfColumns())))
