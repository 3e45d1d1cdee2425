"""Tests of preparing and reviewing pairs in the Train panel."""

from pathlib import Path

import numpy as np
import slicer

from cbct_correction.datasets.cases import find_cases
from CBCTCorrectionLib.selftest.support import PanelTest, openTrainPanel, volumeNames, waitForEnd
from CBCTCorrectionLib.wording import Tone


class PreparePanelTests(PanelTest):
    def test_preparedPairsAreReviewedAndARejectedOneIsKeptButNotTrainedOn(self) -> None:
        panel, folder = openTrainPanel(self), self.folder
        preparer, review = panel.preparer, panel.review
        self.addCleanup(preparer.jobView.cleanup)
        self.addCleanup(preparer.studiesEdit.setCurrentPath, preparer.studiesEdit.currentPath)
        preparer.widget.collapsed = False
        preparer.prepareButton.click()
        self.assertEqual(preparer.jobView.notice.tone, Tone.ERROR)

        for seed, name in enumerate(("Doe", "Roe")):
            _writeScan(folder / "studies" / name / "CT.nrrd", seed, 0)
            _writeScan(folder / "studies" / name / "CBCT 1.nrrd", seed, 20)
        _writeScan(folder / "studies" / "Poe" / "cbct.nrrd", 2, 20)
        preparer.studiesEdit.setCurrentPath(str(folder / "studies"))
        panel.pairsEdit.setCurrentPath(str(pairs := folder / "pairs"))
        panel.runEdit.setCurrentPath(str(folder / "run"))
        preparer.prepareButton.click()
        self.assertFalse(panel.startButton.enabled)
        waitForEnd(preparer.jobView)
        self.assertIn("2 new", preparer.jobView.notice.text)
        self.assertIn("Found no planning CT", preparer.jobView.notice.text)
        self.assertTrue(preparer.table and "Poe" in preparer.table.read_text("utf-8-sig"))
        self.assertTrue(panel.startButton.enabled)

        first, second = find_cases(pairs)
        self.assertFalse(review.widget.collapsed or review.picture.pixmap.isNull())
        review.rejectButton.click()
        review.acceptButton.click()
        self.assertEqual(find_cases(pairs), [second])
        review.open()
        self.assertIn("1 accepted, 1 rejected", review.notice.text)
        review.menu.setCurrentIndex(0)
        review.loadButton.click()
        self.assertIn(f"{first.folder.name} CBCT", volumeNames())
        review.acceptButton.click()
        self.assertEqual(find_cases(pairs), [first, second])

        again = self.logic.prepare(str(folder / "studies"), pairs)
        self.assertEqual((again.made, len(again.found), len(again.failed)), ([], 2, 1))


def _writeScan(path: Path, seed: int, shiftMm: float) -> None:
    """A body with balls of bone. A shifted one is dark as well, like a CBCT."""
    z, y, x = np.mgrid[-40:41:4, -110:111:4, -130:131:4]
    density = np.where(np.hypot(x / 120, y / 95) < 1, 1.0, 0.0)
    for centre in np.random.default_rng(seed).uniform(-1, 1, (10, 3)) * (30, 50, 65):
        density[np.linalg.norm(np.stack([z, y, x], -1) - centre, axis=-1) < 13] = 1.6
    toRas = np.diag([-4.0, -4.0, 4.0, 1.0])
    toRas[0, 3] = shiftMm
    volume = slicer.util.addVolumeFromArray((density * (800 if shiftMm else 1000) - 1000).astype(np.int16), toRas)
    path.parent.mkdir(parents=True, exist_ok=True)
    slicer.util.saveNode(volume, str(path))
    slicer.mrmlScene.RemoveNode(volume)
