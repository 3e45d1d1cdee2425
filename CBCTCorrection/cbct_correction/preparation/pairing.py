"""Chooses each CBCT's planning CT."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from cbct_correction.batch.kinds import Kind
from cbct_correction.errors import CBCTError
from cbct_correction.io.transforms import find_registration
from cbct_correction.preparation.sources import Source


class PlanningCts:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._by_patient: dict[str, dict[str, Source]] = defaultdict(dict)
        self._by_folder: dict[str, dict[str, Source]] = defaultdict(dict)
        for source in sources:
            if source.kind in (Kind.PLANNING_CT, Kind.UNDECIDED):  # A copy of a CT is no second CT.
                self._by_patient[source.patient].setdefault(source.code, source)
                self._by_folder[source.folder].setdefault(source.code, source)

    def choose(self, cbct: Source) -> Source:
        """The patient's CT that is nearest in date. Raises `CBCTError` rather than guess."""
        found = list(self._by_patient[cbct.patient].values())
        if not found:  # An image file has no patient ID, so only its folder can join it to DICOM.
            found = [ct for ct in self._by_folder[cbct.folder].values() if bool(ct.files) != bool(cbct.files)]
            if len({ct.patient for ct in found}) > 1:
                raise CBCTError("Its folder holds the CTs of several patients. Give each patient a folder.")
        if not found:
            raise CBCTError(f"Found no planning CT {'with its patient ID' if cbct.files else 'in its patient folder'}.")
        found = [ct for ct in found if not (ct.born and cbct.born and ct.born != cbct.born)]
        if not found:
            raise CBCTError("The planning CT with its patient ID has another date of birth.")

        days = [abs((ct.day - cbct.day).days) for ct in found if ct.day and cbct.day]
        if dated := len(days) == len(found):
            found = [ct for ct, apart in zip(found, days, strict=True) if apart == min(days)]
        if len(found) > 1:
            found = [ct for ct in found if stored_registration(cbct, ct) is not None] or found
        if undecided := [ct.code for ct in found if ct.kind is Kind.UNDECIDED]:
            raise CBCTError(f"Scan {undecided[0]} may be its planning CT, but its kind is undecided.")
        if len(found) > 1:
            cts = f"{len(found)} planning CTs ({', '.join(ct.code for ct in found[:4])}{', ...' * (len(found) > 4)})"
            if dated:
                raise CBCTError(f"{cts} are equally near in date. Move all but one out of the studies.")
            raise CBCTError(
                f"It could belong to {cts}, and dates are missing. Put dates such as 2024-03-15 in the scans' names, "
                "and each patient in a folder directly under the studies."
            )
        return found[0]


def stored_registration(cbct: Source, ct: Source) -> np.ndarray | None:
    """What moves the CT onto the CBCT, if a DICOM REG joins them. It is only a start, so a bad one is passed over."""
    if cbct.frame and ct.frame and (shared := {file.path for file in set(cbct.files) & set(ct.files)}):
        with suppress(CBCTError):
            matrix = find_registration(sorted(shared), cbct.frame, ct.frame)
            if matrix is not None and np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-3):
                return matrix
    return None
