"""Shows each prepared pair's overlay, to be accepted or rejected."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.datasets.cases import Case, find_cases
from cbct_correction.datasets.prepare.result import OVERLAY
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.view_bar import showRows
from CBCTCorrectionLib.panels.widgets import button, column, row
from CBCTCorrectionLib.scene.review import Review, View
from CBCTCorrectionLib.wording import Tone

_PICTURE_HEIGHT = 460


class PairReview:
    """The verdicts are files in the cases' folders, so the command line keeps to them too."""

    def __init__(self, pairs: Callable[[], str]) -> None:
        self._pairs = pairs
        self._cases: list[Case] = []
        self._verdicts: list[bool | None] = []
        self.menu = qt.QComboBox()
        self.menu.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.menu.connect("currentIndexChanged(int)", lambda index: self._showPair())
        self.picture = ctk.ctkThumbnailLabel()
        self.picture.transformationMode = qt.Qt.SmoothTransformation
        self.picture.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.picture.setFixedHeight(_PICTURE_HEIGHT)
        self.acceptButton = button(_("Accept"), _("Train on this pair."), lambda: self._judge(True))
        self.rejectButton = button(_("Reject"), _("Keep its files, but never train on it."), lambda: self._judge(False))
        self.loadButton = button(_("Load"), _("Show both volumes in the slice views."), self._load)
        self.notice = Notice()
        self._pair = column(self.menu, row(self.acceptButton, self.rejectButton, self.loadButton), self.picture)
        self.widget = ctk.ctkCollapsibleGroupBox()
        self.widget.setTitle(_("Review the overlays"))
        layout = qt.QVBoxLayout(self.widget)
        for part in (self.notice.widget, self._pair):
            layout.addWidget(part)
        self.close()
        self.widget.connect("toggled(bool)", lambda opened: self._list() if opened else None)

    def open(self) -> None:
        """Only if there is a pair to review."""
        self.widget.collapsed = True
        self.widget.collapsed = False
        self.widget.collapsed = not self._cases

    def close(self) -> None:
        """A folder is searched only on opening, as a half-typed path can be a whole drive."""
        self.widget.collapsed = True

    def _list(self) -> None:
        self._cases = []
        with suppress(CBCTError):
            found = find_cases(Path(self._pairs()).expanduser(), rejected_too=True) if self._pairs().strip() else []
            self._cases = [case for case in found if (case.folder / OVERLAY).is_file()]
        self._verdicts = [case.verdict() for case in self._cases]
        self.menu.clear()
        self.menu.addItems([self._label(index) for index in range(len(self._cases))])
        self._goOn(-1)

    def _label(self, index: int) -> str:
        state = {True: _("Accepted"), False: _("Rejected"), None: _("Not reviewed")}[self._verdicts[index]]
        return f"{state}: {self._cases[index].folder.name}"

    def _goOn(self, index: int) -> None:
        """To the next pair that has no verdict."""
        waiting = [other for other, verdict in enumerate(self._verdicts) if verdict is None]
        if waiting:
            self.menu.setCurrentIndex(next((other for other in waiting if other > index), waiting[0]))
        tally = _(
            "{accepted} accepted, {rejected} rejected, {waiting} not reviewed. Training uses all but the rejected."
        )
        counts = {
            "accepted": self._verdicts.count(True),
            "rejected": self._verdicts.count(False),
            "waiting": len(waiting),
        }
        self.notice.show(tally.format(**counts) if self._cases else _("The folder of pairs holds no prepared pair."))
        self._pair.setVisible(bool(self._cases))

    def _showPair(self) -> None:
        if 0 <= self.menu.currentIndex < len(self._cases):
            self.picture.pixmap = qt.QPixmap(str(self._cases[self.menu.currentIndex].folder / OVERLAY))

    def _judge(self, verdict: bool) -> None:
        index = self.menu.currentIndex
        try:
            self._cases[index].judge(verdict)
        except CBCTError as error:
            self.notice.show(str(error), Tone.ERROR)
            return
        self._verdicts[index] = verdict
        self.menu.setItemText(index, self._label(index))
        self._goOn(index)

    def _load(self) -> None:
        case = self._cases[self.menu.currentIndex]
        try:
            files = case.files()
            with slicer.util.WaitCursor():
                ct, cbct = (
                    slicer.util.loadVolume(str(files[role]), {"name": f"{case.folder.name} {role.upper()}"})
                    for role in ("ct", "cbct")
                )
        except (CBCTError, OSError, RuntimeError) as error:
            self.notice.show(_("Cannot load this pair. {cause}").format(cause=error), Tone.ERROR)
            return
        showRows(Review(cbct, None, ct).rows(View.FUSION), framed=cbct)
