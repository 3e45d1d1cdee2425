"""Chooses a CT series in the DICOM database. Nothing is chosen until the user does it."""

from collections.abc import Callable

import qt
from slicer.i18n import tr as _

from CBCTCorrectionLib.scene.dicom import describePatient, describeSeries, openDatabase, patientOf, seriesOfPatient


class SeriesSelector:
    def __init__(self, onChosen: Callable[[], None]) -> None:
        self._onChosen = onChosen
        self.patientMenu, self.seriesMenu = qt.QComboBox(), qt.QComboBox()
        for menu in (self.patientMenu, self.seriesMenu):
            # Otherwise a long description widens the whole panel.
            menu.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self.patientMenu.connect("currentIndexChanged(int)", self._onPatientChosen)
        self.seriesMenu.connect("currentIndexChanged(int)", lambda index: onChosen())

    @property
    def series(self) -> str:
        return self.seriesMenu.currentData or ""

    def show(self, series: str, fixed: bool) -> None:
        """Lists what the database holds now, with `series` chosen if it is there."""
        database = openDatabase()
        patients = {key: describePatient(database, key) for key in database.patients()} if database else {}
        _fill(self.patientMenu, _("Choose a patient"), patients, patientOf(database, series) if patients else "")
        self._listSeries(series)
        for menu in (self.patientMenu, self.seriesMenu):
            menu.setEnabled(not fixed)

    def _onPatientChosen(self, index: int) -> None:
        self._listSeries("")
        self._onChosen()

    def _listSeries(self, chosen: str) -> None:
        database, patient = openDatabase(), self.patientMenu.currentData
        found = seriesOfPatient(database, patient, "CT") if database and patient else []
        _fill(self.seriesMenu, _("Choose a series"), {uid: describeSeries(database, uid) for uid in found}, chosen)


def _fill(menu: qt.QComboBox, prompt: str, labels: dict[str, str], chosen: str) -> None:
    menu.blockSignals(True)
    menu.clear()
    menu.addItem(prompt, "")
    for key in sorted(labels, key=labels.__getitem__):
        menu.addItem(labels[key], key)
    menu.setCurrentIndex(max(menu.findData(chosen), 0))
    menu.blockSignals(False)
