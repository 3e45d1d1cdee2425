"""A message inside a panel."""

import qt

from CBCTCorrectionLib.wording import Tone


class Notice:
    """Hidden while empty. Always plain text, as messages quote the names of files and nodes."""

    def __init__(self) -> None:
        self.tone = Tone.INFO
        self.widget = qt.QLabel()
        self.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)  # A long name must not widen it.
        self.widget.setTextFormat(qt.Qt.PlainText)
        self.widget.setWordWrap(True)
        self.widget.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
        self.clear()

    @property
    def text(self) -> str:
        return self.widget.text

    def show(self, text: str, tone: Tone = Tone.INFO) -> None:
        self.tone = tone
        self.widget.setText(text)
        self.widget.setStyleSheet(
            f"QLabel {{ background: rgba{(*tone.value, 40)}; border-left: 4px solid rgb{tone.value}; padding: 4px; }}"
        )
        self.widget.setVisible(bool(text))

    def clear(self) -> None:
        self.show("")
