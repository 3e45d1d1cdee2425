"""The classes that Slicer looks for. The work is done in CBCTCorrectionLib and cbct_correction."""

import sys
import unittest
from functools import cached_property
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
from CBCTCorrectionLib.panels.export import ExportPanel
from CBCTCorrectionLib.panels.train import TrainPanel
from CBCTCorrectionLib.panels.widgets import column, responsive
from CBCTCorrectionLib.scene.background import preload
from CBCTCorrectionLib.selftest.correct import CorrectPanelTests
from CBCTCorrectionLib.selftest.export import ExportPanelTests
from CBCTCorrectionLib.selftest.guided import GuidedTests
from CBCTCorrectionLib.selftest.measure import MeasurePanelTests
from CBCTCorrectionLib.selftest.train import TrainPanelTests

_TABS = ("correctPanel", "measurePanel", "exportPanel", "trainPanel")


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
    """One tab for each panel. A panel has a `widget`, `enter()` and `cleanup()`."""

    def setup(self) -> None:
        super().setup()
        self.logic = CBCTCorrectionLogic()
        self.correctPanel = CorrectPanel(self.logic)
        self.exportPanel = ExportPanel(self.logic)
        self.trainPanel = TrainPanel(self.logic)
        self.panels: list[Any] = [self.correctPanel, self.exportPanel, self.trainPanel]
        self.tabs = qt.QTabWidget()
        self.tabs.addTab(column(self.correctPanel.widget), _("Correct"))
        self.tabs.addTab(column(), _("Measure"))
        self.tabs.addTab(column(self.exportPanel.widget), _("Export"))
        self.tabs.addTab(column(self.trainPanel.widget), _("Train"))
        self.tabs.connect("currentChanged(int)", lambda index: self.enter())
        self.layout.addWidget(self.tabs)
        self._show(self.correctPanel)

    @cached_property
    def measurePanel(self) -> Any:
        """Made on first use: it loads scipy and SimpleITK, which would slow every start of Slicer."""
        from CBCTCorrectionLib.panels.measure import MeasurePanel

        self.panels.append(panel := MeasurePanel(self.logic))
        self.tabs.widget(_TABS.index("measurePanel")).layout().addWidget(panel.widget)
        return panel

    def enter(self) -> None:
        if _TABS[self.tabs.currentIndex] == "measurePanel":
            with responsive(self.tabs):
                preload("evaluation.workflow")
        self._show(panel := getattr(self, _TABS[self.tabs.currentIndex]))
        panel.enter()

    def cleanup(self) -> None:
        for panel in self.panels:
            panel.cleanup()

    def _show(self, panel: Any) -> None:
        """The other tabs are left empty, or each would be as tall as the tallest, and scroll."""
        for other in self.panels:
            other.widget.setVisible(other is panel)


class CBCTCorrectionTest(
    CorrectPanelTests, GuidedTests, MeasurePanelTests, ExportPanelTests, TrainPanelTests, ScriptedLoadableModuleTest
):
    """Drives the real widgets, with one mixin for each panel. It closes the scene."""

    def runTest(self) -> None:
        suite = unittest.defaultTestLoader.loadTestsFromTestCase(type(self))
        result = unittest.TextTestRunner(sys.stdout, verbosity=2).run(suite)
        self.assertTrue(result.wasSuccessful(), "The Python console has the failures.")
