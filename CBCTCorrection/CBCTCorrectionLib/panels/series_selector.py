"""Chooses a CT series in the DICOM database. Nothing is chosen until the user does it."""

from collections.abc import Callable

from slicer.i18n import tr as _

from CBCTCorrectionLib.panels.widgets import fillMenu, menu
from CBCTCorrectionLib.scene.dicom import describePatients, describeSeries, patientOf, seriesOfPatient
from CBCTCorrectionLib.scene.sources import openDatabase


class SeriesSelector:
    def __init__(self, onChosen: Callable[[], None]) -> None:
        self._onChosen = onChosen
        self.patientMenu, self.seriesMenu = menu(), menu()
        self.patientMenu.connect("currentIndexChanged(int)", self._onPatientChosen)
        self.seriesMenu.connect("currentIndexChanged(int)", lambda index: onChosen())

    @property
    def series(self) -> str:
        return self.seriesMenu.currentData or ""

    def show(self, series: str, fixed: bool) -> None:
        """Lists what the database holds now, with `series` chosen if it is there."""
        database = openDatabase()
        patients = alphabetical(_("Choose a patient"), describePatients(database))
        fillMenu(self.patientMenu, patients, patientOf(database, series) if database else "")
        self._listSeries(series)
        for part in (self.patientMenu, self.seriesMenu):
            part.setEnabled(not fixed)

    def _onPatientChosen(self, index: int) -> None:
        self._listSeries("")
        self._onChosen()

    def _listSeries(self, chosen: str) -> None:
        database, patient = openDatabase(), self.patientMenu.currentData
        found = seriesOfPatient(database, patient, "CT") if database and patient else []
        labels = {uid: describeSeries(database, uid) for uid in found}
        fillMenu(self.seriesMenu, alphabetical(_("Choose a series"), labels), chosen)


def alphabetical(prompt: str, labels: dict[str, str]) -> dict[str, str]:
    """The entries of a menu, after one that stands for no choice."""
    return {"": prompt} | dict(sorted(labels.items(), key=lambda entry: entry[1]))
