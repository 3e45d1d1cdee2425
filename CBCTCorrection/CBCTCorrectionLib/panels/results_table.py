"""Shows a measurement's lines, with the volumes side by side."""

import html

import qt
from slicer.i18n import tr as _

from cbct_correction.evaluation.table import CIRCULAR, FAIL, INCOMPLETE, PASS
from CBCTCorrectionLib.panels.notice import Tone

_MARKS = {
    PASS: ("\N{CHECK MARK}", Tone.SUCCESS),
    FAIL: ("\N{BALLOT X}", Tone.ERROR),
    INCOMPLETE: ("?", Tone.WARNING),
    CIRCULAR: ("\N{CLOCKWISE OPEN CIRCLE ARROW}", Tone.WARNING),
}


class ResultsTable:
    def __init__(self) -> None:
        self.lines: list[list[str]] = []
        self.widget = qt.QTableWidget()
        self.widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self.widget.setWordWrap(False)
        self.widget.verticalHeader().hide()
        self.widget.verticalHeader().setDefaultSectionSize(self.widget.fontMetrics().height() + 5)
        self.widget.setMinimumHeight(14 * self.widget.fontMetrics().height())

    def show(self, lines: list[list[str]]) -> None:
        """The first line names the columns. Only cells that changed are touched, to keep up with a dragged ROI."""
        before, self.lines = self.lines, lines
        self.widget.setVisible(bool(lines))
        if [line[0] for line in before] != [line[0] for line in lines] or before[:1] != lines[:1]:
            before = [[] for _line in lines]
            self._reset()
        for row, (old, new) in enumerate(zip(before[1:], lines[1:], strict=True)):
            if old != new:
                for column in range(len(new) - 1):
                    self.widget.setItem(row, column, _item(new, column))

    def reveal(self, roiName: str) -> None:
        rows = [row for row, line in enumerate(self.lines[1:]) if line[0].strip().startswith(f"{roiName}: ")]
        for row in rows[::-1]:
            self.widget.scrollToItem(self.widget.item(row, 0))

    def _reset(self) -> None:
        titles = self.lines[0][:-1] if self.lines else []
        self.widget.clearSpans()
        self.widget.setRowCount(max(len(self.lines) - 1, 0))
        self.widget.setColumnCount(len(titles))
        self.widget.setHorizontalHeaderLabels(titles)
        header = self.widget.horizontalHeader()
        header.setSectionResizeMode(qt.QHeaderView.Stretch)
        if titles:
            header.setSectionResizeMode(0, qt.QHeaderView.Interactive)
            header.resizeSection(0, 24 * self.widget.fontMetrics().averageCharWidth())
        for row, line in enumerate(self.lines[1:]):
            if not any(line[1:]):
                self.widget.setSpan(row, 0, 1, len(titles))


def _item(line: list[str], column: int) -> qt.QTableWidgetItem:
    """The panel is narrow, so a verdict is a mark and a colour, and the tolerance is in the tool tip."""
    text = line[column]
    item = qt.QTableWidgetItem(text)
    if text:
        tolerance = _("Tolerance: {limit}").format(limit=line[-1]) if line[-1] else ""
        item.setToolTip(f"<p>{html.escape(text)}</p>{tolerance}")  # A tool tip would render markup in a name.
    if not any(line[1:]):
        font = item.font()
        font.setBold(True)
        item.setFont(font)
    elif column:
        item.setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
        value, _space, verdict = text.removesuffix(")").rpartition(" (")
        if verdict in _MARKS:
            mark, tone = _MARKS[verdict]
            item.setText(f"{mark} {verdict if line[0] == 'Verdict' else value}")
            item.setBackground(qt.QBrush(qt.QColor(*map(int, tone.value.split(",")), 60)))
    return item
