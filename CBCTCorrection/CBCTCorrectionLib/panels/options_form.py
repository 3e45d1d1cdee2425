"""Widgets for one of the engine's option dataclasses, made from its fields."""

from collections.abc import Callable
from dataclasses import Field, fields, replace
from typing import Any, Generic

import qt
from slicer.i18n import tr as _

from cbct_correction.options import PLAIN_TEXT
from CBCTCorrectionLib.scene.settings import AnyOptions

_WORDS = {"hu": "(HU)", "mm": "(mm)", "me": "ME", "mae": "MAE", "roi": "ROI", "snu": "SNU"}


class OptionsForm(Generic[AnyOptions]):
    """A menu, a line of text or a spin box for each field. Calls `onEdited` with the new options."""

    def __init__(self, defaults: AnyOptions, onEdited: Callable[[AnyOptions], None]) -> None:
        self.options = defaults
        self._onEdited = onEdited
        self.widget = qt.QWidget()
        layout = qt.QFormLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        self.editors = {entry.name: self._createEditor(entry) for entry in fields(defaults)}
        for name, editor in self.editors.items():
            layout.addRow(_labelOf(name), editor)
        self.defaultsButton = qt.QPushButton(_("Restore defaults"))
        self.defaultsButton.connect("clicked()", lambda: onEdited(defaults))
        layout.addRow("", self.defaultsButton)
        self.show(defaults)

    def show(self, options: AnyOptions) -> None:
        self.options = options
        for name, editor in self.editors.items():
            value = getattr(options, name)
            editor.blockSignals(True)
            if editor.inherits("QLineEdit"):
                if (editor.text.strip() or editor.placeholderText) != value:  # Setting it would move the cursor.
                    editor.setText(value)
            elif isinstance(value, str):
                editor.setCurrentText(value)
            else:
                editor.setValue(value)
            editor.blockSignals(False)

    def _createEditor(self, entry: Field[Any]) -> qt.QWidget:
        kind = type(getattr(self.options, entry.name))

        def edit(value: object) -> None:
            self._onEdited(replace(self.options, **{entry.name: kind(value)}))

        if choices := entry.metadata["choices"]:
            editor = qt.QComboBox()
            editor.addItems(list(choices))
            editor.connect("currentTextChanged(QString)", edit)
        elif kind is str:
            editor = qt.QLineEdit()
            editor.setPlaceholderText(entry.default)
            editor.setMaxLength(entry.metadata["limits"][1])
            editor.setValidator(qt.QRegularExpressionValidator(qt.QRegularExpression(f"[{PLAIN_TEXT}]*"), editor))
            editor.connect("textEdited(QString)", lambda text: edit(text.strip() or entry.default))
        else:
            editor = qt.QDoubleSpinBox()
            editor.setRange(*entry.metadata["limits"])
            editor.setDecimals(0 if kind is int else 2)
            editor.setSingleStep(1 if kind is int or entry.metadata["limits"][1] > 10 else 0.05)
            editor.setKeyboardTracking(False)  # Otherwise half-typed numbers are stored and written back.
            editor.connect("valueChanged(double)", edit)
        editor.setToolTip(entry.metadata["help"])
        return editor


def _labelOf(name: str) -> str:
    label = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return f"{label[0].upper()}{label[1:]}:"
