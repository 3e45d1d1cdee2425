"""Opens the tutorial in a window of its own. Slicer would show it inside the narrow Help box."""

from pathlib import Path

import qt
import slicer
from slicer.i18n import tr as _

from CBCTCorrectionLib import TUTORIAL


class TutorialWindow:
    """Follows the Help box's link until `cleanup`."""

    def __init__(self) -> None:
        self.widget = qt.QTextBrowser(slicer.util.mainWindow())
        self.widget.setWindowFlags(qt.Qt.Window)
        self.widget.setWindowTitle(_("CBCT Correction tutorial"))
        self.widget.setOpenExternalLinks(True)
        window = slicer.util.mainWindow()
        self.helpBoxes = slicer.util.findChildren(window, name="HelpLabel") if window else []
        for box in self.helpBoxes:
            box.connect("anchorClicked(QUrl)", self._onLinkClicked)

    def cleanup(self) -> None:
        for box in self.helpBoxes:
            box.disconnect("anchorClicked(QUrl)", self._onLinkClicked)
        self.widget.deleteLater()

    def _onLinkClicked(self, address: qt.QUrl) -> None:
        if Path(address.toLocalFile()) == TUTORIAL:
            for box in self.helpBoxes:
                box.setHtml(box.toHtml())  # Qt does not follow a link once the text has been set again.
            self.widget.setSource(address)
            self.widget.resize(slicer.util.mainWindow().size)
            self.widget.show()
            self.widget.raise_()
