"""The classes that Slicer looks for. The work is done in CBCTCorrectionLib and cbct_correction."""

import sys
import unittest
from typing import Any

import qt
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.correct import CorrectPanel
from CBCTCorrectionLib.selftest.correct import CorrectPanelTests


class CBCTCorrection(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("CBCT Correction")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Radiotherapy")]
        parent.contributors = ["CBCTCorrection maintainers"]
        parent.helpText = _(
            "Corrects a radiotherapy cone-beam CT towards planning-CT Hounsfield units. Choose the scan and click "
            "Apply: the result is a new volume, and the scan is kept. Scans never leave this computer. "
            "For research; not a medical device."
        )
        parent.acknowledgementText = _("Released under the MIT licence.")


class CBCTCorrectionWidget(ScriptedLoadableModuleWidget):
    """One tab for each panel. A panel has a `widget`, a `title`, `enter()` and `cleanup()`."""

    def setup(self) -> None:
        super().setup()
        self.logic = CBCTCorrectionLogic()
        self.correctPanel = CorrectPanel(self.logic)
        self.panels = [self.correctPanel]
        self.tabs = qt.QTabWidget()
        for panel in self.panels:
            self.tabs.addTab(panel.widget, panel.title)
        self.layout.addWidget(self.tabs)

    def enter(self) -> None:
        for panel in self.panels:
            panel.enter()

    def cleanup(self) -> None:
        for panel in self.panels:
            panel.cleanup()


class CBCTCorrectionTest(CorrectPanelTests, ScriptedLoadableModuleTest):
    """Drives the real widgets, with one mixin for each panel. It closes the scene."""

    def runTest(self) -> None:
        suite = unittest.defaultTestLoader.loadTestsFromTestCase(type(self))
        result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
        self.assertTrue(result.wasSuccessful(), "The Python console has the failures.")
