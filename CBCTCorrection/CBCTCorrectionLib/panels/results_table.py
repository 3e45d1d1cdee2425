"""A table of figures that is as tall as its rows, so that only the module panel scrolls."""

import html
from collections.abc import Mapping, Sequence

import qt
from slicer.i18n import tr as _

from cbct_correction.evaluation.rows import Verdict
from cbct_correction.evaluation.summary import Cell, Line
from CBCTCorrectionLib.wording import toneOf

_MARKS: dict[str, str] = {
    Verdict.PASS: "\N{CHECK MARK}",
    Verdict.FAIL: "\N{BALLOT X}",
    Verdict.CIRCULAR: "\N{CLOCKWISE OPEN CIRCLE ARROW}",
}


class ResultsTable:
    def __init__(self) -> None:
        self.titles: list[str] = []
        self.lines: list[Line] = []
        self.widget = flatTable()
        self.widget.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self.widget.hide()

    def show(self, titles: Sequence[str], lines: Sequence[Line], colours: Mapping[str, str] | None = None) -> None:
        """A line with no cells is a heading. `colours` puts a swatch before some labels.

        Only lines that have changed are touched, to keep up with a dragged ROI.
        """
        before, self.lines = self.lines, list(lines)
        if list(titles) != self.titles or [line["label"] for line in before] != [line["label"] for line in lines]:
            before, self.titles = [], list(titles)
            self._reset()
        for row, line in enumerate(lines):
            if before[row : row + 1] != [line]:
                self.widget.setItem(row, 0, _labelItem(line, (colours or {}).get(line["label"])))
                for column, cell in enumerate(line["cells"], 1):
                    self.widget.setItem(row, column, _cellItem(cell, line["tolerance"]))
        if before != self.lines:
            for column in range(1, len(titles)):
                self.widget.resizeColumnToContents(column)
        self.widget.setVisible(bool(lines))

    def _reset(self) -> None:
        self.widget.clearSpans()
        self.widget.clearContents()
        self.widget.setColumnCount(len(self.titles))
        self.widget.setHorizontalHeaderLabels(self.titles)
        setRowCount(self.widget, len(self.lines))
        if self.titles:
            self.widget.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Fixed)
            self.widget.horizontalHeader().setSectionResizeMode(0, qt.QHeaderView.Stretch)
        for row, line in enumerate(self.lines):
            if not line["cells"]:
                self.widget.setSpan(row, 0, 1, len(self.titles))


def flatTable() -> qt.QTableWidget:
    """A table with no scroll bars. Size it with `setRowCount`."""
    table = qt.QTableWidget()
    table.setWordWrap(False)
    table.setIconSize(qt.QSize(8, 8))
    table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    table.setVerticalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
    table.setHorizontalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
    table.horizontalHeader().setHighlightSections(False)
    table.verticalHeader().hide()
    table.verticalHeader().setMinimumSectionSize(1)
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 5)
    return table


def setRowCount(table: qt.QTableWidget, count: int) -> None:
    table.setRowCount(count)
    heights = table.horizontalHeader().sizeHint.height(), table.verticalHeader().length(), 2 * table.frameWidth
    table.setFixedHeight(sum(heights))


def _labelItem(line: Line, colour: str | None) -> qt.QTableWidgetItem:
    item = _item(line["label"], line["label"])
    if colour:
        item.setData(qt.Qt.DecorationRole, qt.QColor(colour))
    font = item.font()
    font.setBold(not line["cells"])
    item.setFont(font)
    return item


def _cellItem(cell: Cell, tolerance: str) -> qt.QTableWidgetItem:
    """The panel is narrow, so a verdict is a mark and a colour, and the rest is in the tool tip."""
    text, verdict = "\N{EN DASH}" if cell["why"] else cell["text"], cell["verdict"]
    details = [
        f"{cell['text']}: {cell['why']}" if cell["why"] else cell["text"],
        verdict or "",
        _("Tolerance: {limit}").format(limit=tolerance) if tolerance else "",
    ]
    item = _item(f"{_MARKS.get(verdict, '?')} {text}" if verdict else text, *details)
    item.setTextAlignment(qt.Qt.AlignRight | qt.Qt.AlignVCenter)
    if verdict:
        item.setBackground(qt.QBrush(qt.QColor(*toneOf(verdict).value, 60)))
    return item


def _item(text: str, *details: str) -> qt.QTableWidgetItem:
    item = qt.QTableWidgetItem(text)
    item.setToolTip("".join(f"<p>{html.escape(line)}</p>" for line in details if line))  # It would render a name.
    return item
