"""The buttons that choose how a result is shown, and what it takes to show rows and charts in the application."""

from collections.abc import Callable, Sequence
from functools import partial

import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from CBCTCorrectionLib.panels.widgets import button, responsive
from CBCTCorrectionLib.scene.background import takeTurn
from CBCTCorrectionLib.scene.borrowed import borrowedOf
from CBCTCorrectionLib.scene.review import Review, View
from CBCTCorrectionLib.scene.views import LAYOUTS, Layers, addSecondRowView, showInRows
from CBCTCorrectionLib.scene.volumes import offsetOf
from CBCTCorrectionLib.scene.windows import WindowLink, useSoftTissueWindow

_NARROWEST_VIEW = 200
"""In pixels. Slicer's own minimum is so wide that three views and the panel would not fit a laptop's screen."""

_links: list[WindowLink] = []


class ViewBar:
    """One button for each view. Those for which a volume is missing are greyed."""

    def __init__(self, onError: Callable[[CBCTError], None]) -> None:
        self.review = Review()
        self._onError = onError
        texts = {
            View.BEFORE_AFTER: (_("Before, after"), _("The scan above its correction.")),
            View.CHANGE: (_("Change"), _("What the correction added to the scan, in HU.")),
            View.UNCERTAINTY: (_("Uncertainty"), _("The error to expect. Tick Estimate the uncertainty before Apply.")),
            View.WITH_CT: (_("With CT"), _("The planning CT in a row of its own.")),
            View.FUSION: (_("Fusion"), _("The planning CT in magenta. Where the two agree, they add up to grey.")),
            View.CHECKERBOARD: (_("Checkerboard"), _("Every other square is the planning CT. Edges should run on.")),
        }
        self.buttons = {view: button(*text, partial(self.showView, view)) for view, text in texts.items()}
        self.widget = qt.QWidget()
        grid = qt.QGridLayout(self.widget)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        for index, one in enumerate(self.buttons.values()):
            grid.addWidget(one, *divmod(index, 3))

    def offer(self, review: Review) -> None:
        self.review = review
        self.widget.setVisible(any(map(review.offers, View)))
        for view, one in self.buttons.items():
            one.setEnabled(review.offers(view))

    def showView(self, view: View) -> None:
        review = self.review
        if not (review.offers(view) and slicer.app.layoutManager()):
            return
        try:
            with responsive(self.widget):
                showRows(review.rows(view), review.judged)
        except CBCTError as error:
            self._onError(error)
        if review.corrected and (borrowed := borrowedOf(review.corrected)):
            borrowed.SetDisplayVisibility(True)


def showRows(rows: Sequence[Layers], framed: slicer.vtkMRMLScalarVolumeNode | None = None) -> None:
    """Switches to the layout for `rows`. Their grey volumes share a soft-tissue window, until the next call."""
    if (layoutManager := slicer.app.layoutManager()) is None:
        return
    unlinkWindows()
    takeTurn()
    layoutManager.setLayout(LAYOUTS[len(rows)][0])
    takeTurn()
    # New views have queued their resizing, and a jump to offset 0 that would drag every linked view along.
    for queued in (qt.QEvent.LayoutRequest, qt.QEvent.MetaCall):
        qt.QCoreApplication.sendPostedEvents(None, queued)
    takeTurn()
    if not all(volume.GetScene() for row in rows for volume in filter(None, row[:2])):
        return
    offsetsHu = {row.background: offsetOf(row.background) for row in rows if row.isGrey}
    for volume, offsetHu in offsetsHu.items():
        useSoftTissueWindow(volume, offsetHu)
    showInRows(slicer.app.applicationLogic(), rows, framed)
    _links.append(WindowLink(offsetsHu))


def letViewsShrink() -> None:
    """For every change of the layout, which a loaded scene can make too."""
    layoutManager = slicer.app.layoutManager()
    for name in layoutManager.sliceViewNames():
        layoutManager.sliceWidget(name).setMinimumWidth(_NARROWEST_VIEW)


def unlinkWindows() -> None:
    while _links:
        _links.pop().release()


def prepareSecondRow() -> None:
    """Makes the second row, one view at a time, before it is needed.

    That shortens the wait for a result, and views that a loading scene has to make can miss its segments.
    They must not be drawn yet: a view that sets up OpenGL before it is in the window stays black.
    """
    scene = slicer.mrmlScene
    if slicer.app.layoutManager() and not scene.IsBatchProcessing() and addSecondRowView(scene):
        qt.QTimer.singleShot(30, prepareSecondRow)


def showChart(chart: slicer.vtkMRMLPlotChartNode) -> None:
    if slicer.app.layoutManager():
        slicer.modules.plots.logic().ShowChartInLayout(chart)
