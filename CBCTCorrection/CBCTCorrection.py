"""The classes that Slicer looks for. The work is done in CBCTCorrectionLib and cbct_correction."""

import sys
import unittest
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

from CBCTCorrectionLib import TUTORIAL
from CBCTCorrectionLib.logic import CBCTCorrectionLogic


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
        if TUTORIAL.is_file():
            parent.helpText += _(' <a href="{address}">Follow the tutorial.</a>').format(address=TUTORIAL.as_uri())
        parent.acknowledgementText = _("Released under the MIT licence.")


class CBCTCorrectionWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from CBCTCorrectionLib.panels.tabs import Tabs  # Not above: it would slow every start of Slicer.
        from CBCTCorrectionLib.panels.tutorial import TutorialWindow

        super().setup()
        self.logic = CBCTCorrectionLogic()
        self.tabs = Tabs(self.logic)
        self.tutorial = TutorialWindow()
        self.layout.addWidget(self.tabs.widget)

    def enter(self) -> None:
        self.tabs.enter()

    def cleanup(self) -> None:
        self.tabs.cleanup()
        self.tutorial.cleanup()


class CBCTCorrectionTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        """Runs the tests in `CBCTCorrectionLib.selftest`, which drive the real widgets. They close the scene."""
        from CBCTCorrectionLib.selftest import allTests

        result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(allTests())
        self.assertTrue(result.wasSuccessful(), "The Python console has the failures.")
