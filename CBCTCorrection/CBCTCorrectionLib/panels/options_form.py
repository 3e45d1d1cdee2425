"""Widgets for one of the engine's option dataclasses, made from its fields."""

from collections.abc import Callable
from dataclasses import Field, fields, replace
from typing import Any, Generic

import qt
from slicer.i18n import tr as _

from cbct_correction.options import PLAIN_TEXT
from CBCTCorrectionLib.scene.settings import AnyOptions

_WORDS = {"hu": "(HU)", "mm": "(mm)", "me": "ME", "mae": "MAE", "roi": "ROI", "snu": "SNU"}
_WORDS |= {"percent": "(%)", "degrees": "(\N{DEGREE SIGN})", "d95": "D95", "d2": "D2"}


class OptionsForm(Generic[AnyOptions]):
    """A menu, a check box, a line of text or a spin box for each field. Calls `onEdited` with the new options."""

    def __init__(
        self, defaults: AnyOptions, onEdited: Callable[[AnyOptions], None], hidden: tuple[str, ...] = ()
    ) -> None:
        self.options = defaults
        self._onEdited = onEdited
        self.widget = qt.QWidget()
        layout = qt.QFormLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        self.editors = {entry.name: self._createEditor(entry) for entry in fields(defaults) if entry.name not in hidden}
        for name, editor in self.editors.items():
            layout.addRow(_labelOf(name), editor)
        self.defaultsButton = qt.QPushButton(_("Restore defaults"))
        self.defaultsButton.connect("clicked()", lambda: onEdited(replace(defaults, **self._valuesOf(hidden))))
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
            elif editor.inherits("QCheckBox"):
                editor.setChecked(value)
            elif editor.inherits("QComboBox"):
                editor.setCurrentIndex(0 if value is None else editor.findText(value))
            else:
                editor.setValue(editor.minimum if value is None else value)
            editor.blockSignals(False)

    def _valuesOf(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(self.options, name) for name in names}

    def _createEditor(self, entry: Field[Any]) -> qt.QWidget:
        kind, optional = entry.metadata["kind"], entry.default is None

        def edit(value: Any) -> None:
            automatic = optional and (value not in choices if choices else value < entry.metadata["limits"][0])
            self._onEdited(replace(self.options, **{entry.name: None if automatic else kind(value)}))

        if choices := entry.metadata["choices"]:
            editor = qt.QComboBox()
            editor.addItems([_("Automatic")] * optional + list(choices))
            editor.connect("currentTextChanged(QString)", edit)
        elif kind is bool:
            editor = qt.QCheckBox()
            editor.connect("clicked(bool)", edit)
        elif kind is str:
            editor = qt.QLineEdit()
            editor.setPlaceholderText(entry.default)
            if limits := entry.metadata["limits"]:  # Such a text goes into DICOM.
                editor.setMaxLength(limits[1])
                editor.setValidator(qt.QRegularExpressionValidator(qt.QRegularExpression(f"[{PLAIN_TEXT}]*"), editor))
            editor.connect("textEdited(QString)", lambda text: edit(text.strip() or entry.default))
        else:
            editor = qt.QDoubleSpinBox()
            lowest, highest = entry.metadata["limits"]
            decimals = 0 if kind is int else 6 if 0 < lowest < 0.01 else 2
            editor.setDecimals(decimals)
            editor.setRange(lowest - optional * 10**-decimals, highest)  # The value below the lowest stands for None.
            editor.setSpecialValueText(_("Automatic") * optional)
            editor.setSingleStep(1 if kind is int or highest > 10 else 0.05 if decimals == 2 else 1e-4)
            editor.setKeyboardTracking(False)  # Otherwise half-typed numbers are stored and written back.
            editor.connect("valueChanged(double)", edit)
        editor.setToolTip(entry.metadata["help"])
        return editor


def _labelOf(name: str) -> str:
    label = " ".join(_WORDS.get(word, word) for word in name.split("_"))
    return f"{label[0].upper()}{label[1:]}:"
