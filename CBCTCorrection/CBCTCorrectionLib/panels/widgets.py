"""Small widgets that the panels share."""

from collections.abc import Callable, Iterator, Sequence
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


def nodeSelector(types: Sequence[str], toolTip: str, noneText: str = "") -> slicer.qMRMLNodeComboBox:
    """With `noneText`, nothing need be chosen."""
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = list(types)
    selector.showChildNodeTypes = False
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.noneEnabled = bool(noneText)
    if noneText:
        selector.noneDisplay = noneText
    selector.setMRMLScene(slicer.mrmlScene)
    selector.setToolTip(toolTip)
    return selector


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


def askWhereToSave(title: str, suffix: str) -> Path | None:
    """The dialog adds the suffix itself, so that its question about overwriting is about the right file."""
    dialog = qt.QFileDialog(slicer.util.mainWindow(), title, slicer.app.defaultScenePath, f"*{suffix}")
    dialog.setAcceptMode(qt.QFileDialog.AcceptSave)
    dialog.selectFile(f"image-quality{suffix}")
    dialog.setDefaultSuffix(suffix[1:])
    try:
        return Path(dialog.selectedFiles()[0]) if dialog.exec_() else None
    finally:
        dialog.deleteLater()
