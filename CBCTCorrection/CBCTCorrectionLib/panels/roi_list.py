"""The ROIs in use, with the tissue and the expected value of each."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.evaluation.rois.roi import TISSUES, Roi
from cbct_correction.io.spreadsheets import parse_number
from CBCTCorrectionLib.panels.results_table import flatTable, setRowCount
from CBCTCorrectionLib.scene.rois import setProperties
from CBCTCorrectionLib.scene.views import jumpTo

_NUMBERS = {2: "expected_hu", 3: "tolerance_hu"}


class _Menu(qt.QComboBox):
    def wheelEvent(self, event: qt.QWheelEvent) -> None:
        event.ignore()  # Scrolling the list must not change the tissue under the pointer.


class RoiList:
    """Edits go to the ROIs' nodes, and come back through `show`."""

    def __init__(self, onError: Callable[[str], None]) -> None:
        self._onError = onError
        self._entries: list[tuple[slicer.vtkMRMLNode, str, Roi]] = []
        self._shown: list[list[str]] = []
        self.widget = flatTable()
        self.widget.setColumnCount(4)
        self.widget.setHorizontalHeaderLabels([_("ROI"), _("Tissue"), _("Expected HU"), _("Tolerance")])
        self.widget.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self.widget.setToolTip(_("Click an ROI to go to it. Double-click a value to edit it."))
        self.widget.connect("cellChanged(int,int)", self._onNumberEdited)
        self.widget.connect("cellClicked(int,int)", self.goTo)

    def selectedNodes(self) -> list[slicer.vtkMRMLNode]:
        return [self._entries[index.row()][0] for index in self.widget.selectionModel().selectedRows()]

    def show(self, entries: list[tuple[slicer.vtkMRMLNode, str, Roi]]) -> None:
        self._entries = entries
        self.widget.setVisible(bool(entries))
        lines = [
            [
                roi.name,
                roi.tissue,
                *("" if value is None else f"{value:g}" for value in (roi.expected_hu, roi.tolerance_hu)),
            ]
            for _node, _key, roi in entries
        ]
        self.widget.blockSignals(True)
        setRowCount(self.widget, len(lines))
        for row, line in enumerate(lines):
            if self._shown[row : row + 1] != [line]:
                self._fill(row, line)
        self.widget.blockSignals(False)
        self._shown = lines

    def goTo(self, row: int, column: int) -> None:
        if row < len(self._entries) and not (roi := self._entries[row][2]).is_empty:
            jumpTo(slicer.mrmlScene, roi.grid.corners().mean(0))

    def _fill(self, row: int, line: list[str]) -> None:
        for column in (0, *_NUMBERS):
            self.widget.setItem(row, column, qt.QTableWidgetItem(line[column]))
        self.widget.item(row, 0).setFlags(qt.Qt.ItemIsEnabled | qt.Qt.ItemIsSelectable)
        tissues = list(dict.fromkeys(["", *TISSUES, line[1]]))
        menu = _Menu()
        menu.addItems(tissues)
        menu.setCurrentIndex(tissues.index(line[1]))
        menu.connect("currentIndexChanged(int)", lambda n: setProperties(*self._entries[row][:2], tissue=tissues[n]))
        self.widget.setCellWidget(row, 1, menu)

    def _onNumberEdited(self, row: int, column: int) -> None:
        item = self.widget.item(row, column)
        try:
            value = parse_number(item.text(), _("The value")) if item.text().strip() else None
            if column == 3 and (value or 0) < 0:
                raise CBCTError(_("A tolerance cannot be negative"))
        except CBCTError as error:
            item.setText(self._shown[row][column])
            self._onError(f"{error}.")
        else:
            node, key, _roi = self._entries[row]
            setProperties(node, key, **{_NUMBERS[column]: value})
