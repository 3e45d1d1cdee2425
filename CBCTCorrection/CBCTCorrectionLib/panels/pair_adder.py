"""Adds pairs from loaded volumes to a folder."""

import secrets
from collections.abc import Callable

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from CBCTCorrectionLib.logic import CBCTCorrectionLogic
from CBCTCorrectionLib.panels.notice import Notice
from CBCTCorrectionLib.panels.widgets import button, volumeSelector
from CBCTCorrectionLib.wording import Tone

_KEY = "CBCTCorrection.PatientKey"


class PairAdder:
    def __init__(self, logic: CBCTCorrectionLogic, folder: Callable[[], str]) -> None:
        self._logic, self._folder = logic, folder
        self.cbctSelector = volumeSelector(_("The uncorrected cone-beam CT."), _("Choose"))
        self.ctSelector = volumeSelector(_("Its planning CT, registered to it."), _("Choose"))
        self.ctSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._suggestKey)
        self.patientEdit = qt.QLineEdit()
        self.patientEdit.setToolTip(_("Not a name. Give all pairs of one patient the same key."))
        self.addButton = button(_("Add pair"), _("Write both volumes into the folder of pairs."), self._add)
        self.notice = Notice()
        self.widget = ctk.ctkCollapsibleGroupBox()
        self.widget.setTitle(_("Add a pair from loaded volumes"))
        form = qt.QFormLayout(self.widget)
        form.addRow(_("CBCT:"), self.cbctSelector)
        form.addRow(_("Planning CT:"), self.ctSelector)
        form.addRow(_("Patient key:"), self.patientEdit)
        form.addRow(self.addButton)
        form.addRow(self.notice.widget)
        self.widget.collapsed = True

    def cleanup(self) -> None:
        self.ctSelector.disconnect("currentNodeChanged(vtkMRMLNode*)", self._suggestKey)

    def _suggestKey(self, ct: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        """The one that this patient's last pair got, or a random one."""
        self.notice.clear()
        hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode() if ct else None
        key = hierarchy and (item := _patientOf(ct)) and hierarchy.GetItemAttribute(item, _KEY)
        self.patientEdit.setText((key or secrets.token_hex(4)) if ct else "")

    def _add(self) -> None:
        cbct, ct, key = self.cbctSelector.currentNode(), self.ctSelector.currentNode(), self.patientEdit.text
        try:
            if not (self._folder() and cbct and ct):
                raise CBCTError(_("Choose the folder of pairs, a CBCT and its planning CT."))
            with slicer.util.WaitCursor():
                case = self._logic.addPair(self._folder(), cbct, ct, key)
        except CBCTError as error:
            self.notice.show(str(error), Tone.ERROR)
            return
        slicer.mrmlScene.GetSubjectHierarchyNode().SetItemAttribute(_patientOf(ct), _KEY, key)
        self.cbctSelector.setCurrentNode(None)  # A second click must not add it again.
        self.notice.show(_("Added {case}.").format(case=case.name), Tone.SUCCESS)


def _patientOf(volume: slicer.vtkMRMLScalarVolumeNode) -> int:
    """Its patient in the subject hierarchy, or else its own item."""
    hierarchy = slicer.mrmlScene.GetSubjectHierarchyNode()
    item = hierarchy.GetItemByDataNode(volume)
    return item and (hierarchy.GetItemAncestorAtLevel(item, "Patient") or item)
