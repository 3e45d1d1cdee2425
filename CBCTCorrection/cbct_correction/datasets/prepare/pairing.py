"""Chooses each CBCT's planning CT."""

from collections import defaultdict
from collections.abc import Iterable

from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.nearest import nearest_ct
from cbct_correction.datasets.prepare.sources import StudyScan
from cbct_correction.errors import CBCTError

_UNDATED = " Put dates such as 2024-03-15 in the scans' names, and each patient in a folder directly under the studies."


class PlanningCts:
    def __init__(self, sources: Iterable[StudyScan]) -> None:
        self._by_patient: dict[str, dict[str, StudyScan]] = defaultdict(dict)
        self._by_folder: dict[str, dict[str, StudyScan]] = defaultdict(dict)
        for source in sources:
            if source.kind in (Kind.PLANNING_CT, Kind.UNDECIDED):  # A copy of a CT is no second CT.
                self._by_patient[source.patient].setdefault(source.code, source)
                self._by_folder[source.folder].setdefault(source.code, source)

    def choose(self, cbct: StudyScan) -> StudyScan:
        """The patient's CT that is nearest in date. Raises `CBCTError` rather than guess."""
        found = list(self._by_patient[cbct.patient].values())
        if not found:  # An image file has no patient ID, so only its folder can join it to DICOM.
            found = [ct for ct in self._by_folder[cbct.folder].values() if bool(ct.files) != bool(cbct.files)]
            if len({ct.patient for ct in found}) > 1:
                raise CBCTError("Its folder holds the CTs of several patients. Give each patient a folder.")
        if not found:
            raise CBCTError(f"Found no planning CT {'with its patient ID' if cbct.files else 'in its patient folder'}.")
        return nearest_ct(cbct, found, lambda ct: ct.code, _UNDATED)
