"""The module's tabs."""

from importlib import import_module
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.view_bar import letViewsShrink, unlinkWindows
from CBCTCorrectionLib.panels.widgets import column
from CBCTCorrectionLib.scene.overlays import OverlayKeeper

_WIDTH_CHARACTERS = 58
"""What the tables need. Slicer would otherwise make the panel as narrow as its narrowest tab."""


class Tabs:
    """A panel is made when it is first needed. `tabs["Measure"]` is the `MeasurePanel` in `panels/measure.py`.

    Each panel has a `widget`, `enter()` and `cleanup()`.
    """

    def __init__(self, logic: CBCTCorrectionLogic) -> None:
        titles = {"Correct": _("Correct"), "Measure": _("Measure"), "Export": _("Export")}
        titles |= {"Dose": _("Dose"), "Train": _("Train")}
        self._logic, self._names = logic, list(titles)
        self._panels: dict[str, Any] = {}
        self._overlays = OverlayKeeper(slicer.mrmlScene)
        self.widget = qt.QTabWidget()
        self.widget.setMinimumWidth(_WIDTH_CHARACTERS * self.widget.fontMetrics().averageCharWidth())
        for title in titles.values():
            self.widget.addTab(column(), title)
        self.widget.connect("currentChanged(int)", lambda index: self.enter())
        if slicer.app.layoutManager():
            slicer.app.layoutManager().connect("layoutChanged(int)", letViewsShrink)
            letViewsShrink()
        self.enter()

    def __getitem__(self, name: str) -> Any:
        if name not in self._panels:
            kind = getattr(import_module(f"{__package__}.{name.lower()}"), f"{name}Panel")
            self._panels[name] = panel = kind(self._logic)
            self.widget.widget(self._names.index(name)).layout().addWidget(panel.widget)
        return self._panels[name]

    def open(self, name: str) -> Any:
        """Shows a tab, and returns its panel."""
        if self._names[self.widget.currentIndex] == name:
            self.enter()
        self.widget.setCurrentIndex(self._names.index(name))
        return self[name]

    def enter(self) -> None:
        shown = self[self._names[self.widget.currentIndex]]
        self["Correct"].refresh()  # The other panels start from its choices.
        for panel in self._panels.values():  # The other tabs are left empty, or each would be as tall as the tallest.
            panel.widget.setVisible(panel is shown)
        shown.enter()

    def cleanup(self) -> None:
        self._overlays.removeObservers()
        unlinkWindows()
        if slicer.app.layoutManager():
            slicer.app.layoutManager().disconnect("layoutChanged(int)", letViewsShrink)
        for panel in self._panels.values():
            panel.cleanup()
