"""Tells what became of a correction, and shows it in the slice views."""

import qt
import slicer
from slicer.i18n import tr as _

from CBCTCorrectionLib.panels.notice import Notice, Tone
from CBCTCorrectionLib.panels.widgets import column
from CBCTCorrectionLib.scene.background import takeTurn
from CBCTCorrectionLib.scene.results import CorrectionRecord, inputOf, inputOffsetOf
from CBCTCorrectionLib.scene.views import COMPARISON_LAYOUT, addAfterView, showInRows
from CBCTCorrectionLib.scene.windows import WindowLink


class ResultView:
    """Everything it says is read from the corrected volume, and so comes back with a saved scene."""

    def __init__(self) -> None:
        self._corrected: slicer.vtkMRMLScalarVolumeNode | None = None
        self._windowLink: WindowLink | None = None
        self.summary = Notice()
        self.warnings = Notice()
        self.compareButton = qt.QPushButton(_("Show before (top) and after (bottom)"))
        self.compareButton.setToolTip(_("Both rows scroll, zoom and change their window together."))
        self.compareButton.connect("clicked()", self.compare)
        self.widget = column(self.summary.widget, self.warnings.widget, self.compareButton)

    def show(self, corrected: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        record = CorrectionRecord.of(corrected)
        scan = inputOf(corrected) if record else None
        if corrected is not self._corrected or scan is None:
            self.cleanup()
        self._corrected = corrected
        self.widget.setVisible(record is not None)
        self.compareButton.setVisible(scan is not None)
        if corrected is None or record is None:
            return
        summary = _("Result: {name}\nModel {model}, run on the {device}.")
        device = "GPU" if record.device == "cuda" else "CPU"
        summary += _(" Guided by the planning CT.") * bool(record.guide)
        summary += _(" The orange segment was borrowed from it.") * bool(record.extension)
        self.summary.show(summary.format(name=corrected.GetName(), model=record.model, device=device), Tone.SUCCESS)
        self.warnings.show("\n\n".join(record.notes), Tone.WARNING if record.truncated else Tone.INFO)

    def prepareViews(self) -> None:
        """Makes the views for the result, one at a time, while the correction runs.

        They must not be drawn yet: a view that sets up OpenGL before it is in the window stays black.
        """
        scene = slicer.mrmlScene
        if slicer.app.layoutManager() and not scene.IsBatchProcessing() and addAfterView(scene):
            qt.QTimer.singleShot(30, self.prepareViews)

    def compare(self) -> None:
        corrected, layoutManager = self._corrected, slicer.app.layoutManager()
        if corrected is None or layoutManager is None:
            return
        self.cleanup()
        takeTurn()
        layoutManager.setLayout(COMPARISON_LAYOUT)
        takeTurn()
        # New views have queued their resizing, and a jump to offset 0 that would drag every linked view along.
        for queued in (qt.QEvent.LayoutRequest, qt.QEvent.MetaCall):
            qt.QCoreApplication.sendPostedEvents(None, queued)
        takeTurn()
        if corrected.GetScene() and (scan := inputOf(corrected)):
            showInRows(slicer.app.applicationLogic(), scan, corrected)
            self._corrected, self._windowLink = corrected, WindowLink(scan, corrected, inputOffsetOf(corrected))

    def cleanup(self) -> None:
        if self._windowLink:
            self._windowLink.release()
            self._windowLink = None
