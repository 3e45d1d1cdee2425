"""Chooses among the DICOM registrations that join a scan and its planning CT."""

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from cbct_correction.io.transforms import StoredRegistration
from CBCTCorrectionLib.panels.widgets import fillMenu, menu, showRow
from CBCTCorrectionLib.scene.alignment import isPlaced, registrationInUse, storedRegistrations, useRegistration


class RegistrationMenu:
    """A row of a form, which is hidden unless the database holds a REG. Choosing one moves the CT at once.

    Calls `onMoved` with the CT, which is another volume if its slices had to be resampled.
    """

    def __init__(
        self, onMoved: Callable[[slicer.vtkMRMLScalarVolumeNode], None], onError: Callable[[CBCTError], None]
    ) -> None:
        self._onMoved, self._onError = onMoved, onError
        self._registrations: dict[str, StoredRegistration] = {}
        self.widget = menu(_("The DICOM registration that places the planning CT on the scan."))
        self.widget.connect("activated(int)", lambda index: self._use())

    def show(self, scan: slicer.vtkMRMLScalarVolumeNode | None, ct: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        self._scan, self._ct = scan, ct
        try:
            self._registrations = {one.uid: one for one in storedRegistrations(scan, ct)}
        except CBCTError:  # Apply and Measure will say what is wrong with it.
            self._registrations = {}
        showRow(self.widget, bool(self._registrations))
        if self._registrations:
            labels = {uid: one.label for uid, one in self._registrations.items()}
            if (inUse := registrationInUse(scan, ct)) not in labels and isPlaced(scan, ct):
                labels = {"": _("As placed in the scene")} | labels
            elif inUse not in labels and len(labels) > 1:
                labels = {"": _("Choose one of {count}").format(count=len(labels))} | labels
            fillMenu(self.widget, labels, inUse)

    def _use(self) -> None:
        if (registration := self._registrations.get(self.widget.currentData)) is None:
            return
        try:
            self._onMoved(useRegistration(self._scan, self._ct, registration))
        except CBCTError as error:
            self._onError(error)
