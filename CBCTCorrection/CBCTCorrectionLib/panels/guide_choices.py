"""The Correct panel's choice of a planning CT."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from CBCTCorrectionLib.panels.widgets import nodeSelector
from CBCTCorrectionLib.scene.dicom import openDatabase, patientsDiffer
from CBCTCorrectionLib.scene.settings import CorrectionSettings


class GuideChoices:
    def __init__(self, settings: Callable[[], CorrectionSettings]) -> None:
        self.selector = nodeSelector(
            ["vtkMRMLScalarVolumeNode"],
            _("This patient's planning CT, to take the calibration and the shading from. It is registered for you."),
            _("None"),
        )
        self.extend = qt.QCheckBox(_("Extend beyond the field of view"))
        self.extend.setToolTip(
            _("Fill in the body that the scan lacks from the CT. A segment shows what was borrowed.")
        )
        self.extend.connect("clicked(bool)", lambda extend: setattr(settings(), "extend", extend))
        self.samePatient = qt.QCheckBox(_("Same patient, although the IDs differ"))
        self.samePatient.connect("clicked(bool)", lambda same: setattr(settings(), "samePatient", same))

    def addTo(self, form: qt.QFormLayout) -> None:
        column = qt.QVBoxLayout()
        for part in (self.selector, self.extend, self.samePatient):
            column.addWidget(part)
        form.addRow(_("Planning CT:"), column)

    def show(self, settings: CorrectionSettings) -> None:
        scan, ct = settings.inputVolume, settings.planningCt
        self.selector.setCurrentNode(ct)
        self.extend.setEnabled(ct is not None)
        self.extend.setChecked(settings.extend and ct is not None)
        self.samePatient.setVisible(bool(scan and ct) and patientsDiffer(openDatabase(), [scan, ct]))
        self.samePatient.setChecked(settings.samePatient)
