"""Small widgets that the panels share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import ctk
import qt
import slicer

from CBCTCorrectionLib.scene.background import pumping


def button(text: str, toolTip: str, onClicked: Callable[[], object]) -> qt.QPushButton:
    made = qt.QPushButton(text)
    made.setToolTip(toolTip)
    made.connect("clicked()", lambda: onClicked())
    return made


def mainButton(text: str, toolTip: str, onClicked: Callable[[], object]) -> qt.QPushButton:
    """The one that does a panel's work."""
    made = button(text, toolTip, onClicked)
    made.setMinimumHeight(2 * made.fontMetrics().height())
    return made


def checkBox(text: str, toolTip: str, onClicked: Callable[[bool], object]) -> qt.QCheckBox:
    made = qt.QCheckBox(text)
    made.setToolTip(toolTip)
    made.connect("clicked(bool)", onClicked)
    return made


def menu(toolTip: str = "") -> qt.QComboBox:
    """A long entry does not widen the panel."""
    made = qt.QComboBox()
    made.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
    made.setToolTip(toolTip)
    return made


def fillMenu(combo: qt.QComboBox, labels: Mapping[str, str], chosen: str) -> None:
    """Lists `labels` with their keys as data, and sends no signal. The first stands in for a `chosen` that is gone."""
    combo.blockSignals(True)
    if [(combo.itemData(n), combo.itemText(n)) for n in range(combo.count)] != list(labels.items()):
        combo.clear()
        for key, label in labels.items():
            combo.addItem(label, key)
    combo.setCurrentIndex(max(combo.findData(chosen), 0))
    combo.blockSignals(False)


def form(*rows: tuple[str, qt.QWidget] | qt.QWidget) -> qt.QWidget:
    """A widget with no label takes the whole row."""
    made = qt.QWidget()
    layout = qt.QFormLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    for one in rows:
        layout.addRow(*one) if isinstance(one, tuple) else layout.addRow(one)
    return made


def showRow(field: qt.QWidget, shown: bool) -> None:
    """Shows or hides a field of a `form` with its label."""
    for part in filter(None, (field, field.parentWidget().layout().labelForField(field))):
        part.setVisible(shown)


def folded(title: str, *widgets: qt.QWidget) -> ctk.ctkCollapsibleButton:
    made = ctk.ctkCollapsibleButton()
    made.text = title
    layout = qt.QVBoxLayout(made)
    layout.setContentsMargins(0, 4, 0, 4)
    layout.addWidget(column(*widgets))  # Unfolding then leaves hidden what was hidden.
    made.collapsed = True
    return made


def page(*widgets: qt.QWidget) -> qt.QWidget:
    """The whole of a panel, packed at the top."""
    made = column(*widgets)
    made.layout().setContentsMargins(6, 6, 6, 6)
    made.layout().addStretch()
    return made


def reveal(widget: qt.QWidget) -> None:
    """Scrolls the module panel until `widget` can be seen, once it has been laid out."""

    def scroll() -> None:
        area = widget.parentWidget()
        while area and not area.inherits("QScrollArea"):
            area = area.parentWidget()
        if area and widget.visible:
            top, bar = widget.mapTo(area.widget(), qt.QPoint(0, 0)).y(), area.verticalScrollBar()
            bar.setValue(min(max(bar.value, top + widget.height + 6 - area.viewport().height), top - 6))

    timer = qt.QTimer(widget)  # It goes with the widget, should that be deleted first.
    timer.connect("timeout()", scroll)
    timer.connect("timeout()", timer.deleteLater)
    timer.setSingleShot(True)
    timer.start(50)


def row(*widgets: qt.QWidget) -> qt.QWidget:
    return _box(qt.QHBoxLayout, widgets)


def column(*widgets: qt.QWidget) -> qt.QWidget:
    return _box(qt.QVBoxLayout, widgets)


def _box(kind: type[qt.QBoxLayout], widgets: Sequence[qt.QWidget]) -> qt.QWidget:
    made = qt.QWidget()
    layout = kind(made)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return made


def folderEdit(toolTip: str) -> ctk.ctkPathLineEdit:
    return pathEdit(toolTip, ctk.ctkPathLineEdit.Dirs)


def pathEdit(
    toolTip: str, filters: int = ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Readable
) -> ctk.ctkPathLineEdit:
    edit = ctk.ctkPathLineEdit()
    edit.filters = filters
    edit.showHistoryButton = False
    edit.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength
    edit.setToolTip(toolTip)
    return edit


def onPathChanged(edit: ctk.ctkPathLineEdit, onChanged: Callable[[str], object]) -> None:
    """The edit's own signal is not sent when its text is deleted."""
    (line,) = slicer.util.findChildren(edit, className="QLineEdit")
    line.connect("textChanged(QString)", onChanged)


def nodeSelector(types: Sequence[str], toolTip: str, noneText: str) -> slicer.qMRMLNodeComboBox:
    """It starts with nothing chosen, and reads `noneText` then."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = list(types)
    selector.showChildNodeTypes = False
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.noneEnabled = True
    selector.noneDisplay = noneText
    selector.setMRMLScene(slicer.mrmlScene)
    selector.setToolTip(toolTip)
    return selector


def volumeSelector(toolTip: str, noneText: str) -> slicer.qMRMLNodeComboBox:
    return nodeSelector(["vtkMRMLScalarVolumeNode"], toolTip, noneText)


@contextmanager
def responsive(busy: qt.QWidget) -> Iterator[None]:
    """The window responds during offloaded work, all but `busy`."""

    def processEvents() -> None:
        busy.setEnabled(False)
        slicer.app.processEvents()

    try:
        with pumping(processEvents):
            yield
    finally:
        busy.setEnabled(True)


def askWhereToSave(title: str, name: str) -> Path | None:
    """The dialog adds the suffix itself, so that its question about overwriting is about the right file."""
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title, slicer.app.defaultScenePath, f"*{Path(name).suffix}")
    dialog.setAcceptMode(qt.QFileDialog.AcceptSave)
    dialog.selectFile(name)
    dialog.setDefaultSuffix(Path(name).suffix[1:])
    try:
        return Path(dialog.selectedFiles()[0]) if dialog.exec_() else None
    finally:
        dialog.deleteLater()
