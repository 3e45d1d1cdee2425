"""Chooses a bundled model, one that the Train panel made, or a model file."""

from collections.abc import Callable

import ctk
import qt
from slicer.i18n import tr as _

from cbct_correction.models.catalog import SUFFIX, bundled_models
from cbct_correction.options import DEFAULT_MODEL
from CBCTCorrectionLib.panels.widgets import column
from CBCTCorrectionLib.trained_models import trainedModels


class ModelSelector:
    """Calls `onEdited` with a bundled model's name or a path, which is empty until a file is chosen."""

    def __init__(self, onEdited: Callable[[str], None]) -> None:
        self._onEdited = onEdited
        self._names: list[str] = []
        self.menu = qt.QComboBox()
        self.menu.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.menu.setToolTip(_("Keep the default unless you have a model trained for your own scanner."))
        self.menu.connect("currentIndexChanged(int)", self._edit)

        self.fileEdit = ctk.ctkPathLineEdit()
        self.fileEdit.filters = ctk.ctkPathLineEdit.Files | ctk.ctkPathLineEdit.Readable
        self.fileEdit.nameFilters = [_("Models (*{suffix})").format(suffix=SUFFIX)]
        self.fileEdit.showHistoryButton = False
        self.fileEdit.setMinimumWidth(1)  # Otherwise a long path widens the whole panel.
        self.fileEdit.connect("currentPathChanged(QString)", self._edit)

        self.widget = column(self.menu, self.fileEdit)

    def show(self, model: str) -> None:
        titles = {
            name: _("{name} (default)").format(name=name) if name == DEFAULT_MODEL else name
            for name in bundled_models()
        }
        titles |= {str(path): _("{run} (trained)").format(run=path.parent.name) for path in trainedModels()}
        isFile = model not in titles
        self.menu.blockSignals(True)
        if list(titles) != self._names:
            self._names = list(titles)
            self.menu.clear()
            self.menu.addItems([*titles.values(), _("From a file")])
        self.menu.setCurrentIndex(len(self._names) if isFile else self._names.index(model))
        self.menu.blockSignals(False)
        self.fileEdit.setVisible(isFile)
        if not isFile and self.fileEdit.currentPath in titles:  # "From a file" would otherwise jump back to it.
            self.fileEdit.setCurrentPath("")
        if isFile and self.fileEdit.currentPath != model:  # Setting it again would move the cursor of a typing user.
            self.fileEdit.setCurrentPath(model)

    def _edit(self) -> None:
        index = self.menu.currentIndex
        self._onEdited(self._names[index] if index < len(self._names) else self.fileEdit.currentPath)
