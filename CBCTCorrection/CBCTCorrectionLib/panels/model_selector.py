"""Chooses a bundled model, one that the Train panel made, or a model file."""

import html
from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from cbct_correction.models.catalog import SUFFIX
from CBCTCorrectionLib.model_list import describeModel, modelTitles
from CBCTCorrectionLib.panels.widgets import column, fillMenu, menu, onPathChanged, pathEdit
from CBCTCorrectionLib.preferences import trainedModels


class ModelSelector:
    """Calls `onEdited` with a bundled model's name or a path, which is empty until a file is chosen."""

    def __init__(self, onEdited: Callable[[str], None]) -> None:
        self._onEdited = onEdited
        self.menu = menu(_("Keep the default unless you have a model trained for your own scanner."))
        self.menu.connect("currentIndexChanged(int)", self._edit)
        self.fileEdit = pathEdit(_("A model file."))
        self.fileEdit.nameFilters = [_("Models (*{suffix})").format(suffix=SUFFIX)]
        onPathChanged(self.fileEdit, lambda path: self._edit())
        self.purpose = qt.QLabel()
        self.purpose.setTextFormat(qt.Qt.PlainText)
        self.purpose.setWordWrap(True)
        self.purpose.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        self.widget = column(self.menu, self.fileEdit, self.purpose)

    def show(self, model: str) -> None:
        titles = modelTitles(trainedModels())
        isFile = model not in titles
        fillMenu(self.menu, titles | {"": _("From a file")}, "" if isFile else model)
        for index, key in enumerate(titles):
            self.menu.setItemData(index, f"<p>{html.escape(describeModel(key))}</p>", qt.Qt.ToolTipRole)
        self.purpose.setText(describeModel(model))
        self.purpose.setVisible(bool(self.purpose.text))
        self.fileEdit.setVisible(isFile)
        path = model if isFile else "" if self.fileEdit.currentPath in titles else self.fileEdit.currentPath
        if self.fileEdit.currentPath != path:  # Setting it again would move the cursor of a typing user.
            self.fileEdit.setCurrentPath(path)

    def _edit(self) -> None:
        self._onEdited(self.menu.currentData or self.fileEdit.currentPath)
