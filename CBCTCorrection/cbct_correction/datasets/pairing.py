"""The one rule by which a CBCT gets its planning CT. It raises `CBCTError` rather than guess."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from cbct_correction.datasets.found_scan import FoundScan
from cbct_correction.datasets.kinds import Kind
from cbct_correction.datasets.patients import names_a_patient
from cbct_correction.errors import CBCTError
from cbct_correction.io.transforms import SeriesUids, find_registration


class PlanningCts:
    """The planning CTs among `scans`, which also hold the CBCTs to be paired.

    `code_of` names a scan in messages, and is equal for its copies. With `presumed`, the user has said that the
    undecided series are planning CTs.
    """

    def __init__(self, scans: Iterable[FoundScan], code_of: Callable[[FoundScan], str], presumed: bool = False) -> None:
        self._code_of, self._presumed = code_of, presumed
        self._by_key: dict[str, list[FoundScan]] = defaultdict(list)
        self._unnamed: list[FoundScan] = []
        self._holding_cbcts: set[Path] = set()
        for scan in scans:
            if scan.kind is Kind.CBCT:
                self._holding_cbcts.update((scan.relative, *scan.relative.parents))
            elif scan.kind is Kind.PLANNING_CT or (scan.kind is Kind.UNDECIDED and scan.files):
                for key in {scan.patient, f"folder {scan.patient_folder}"}:
                    self._by_key[key].append(scan)
                if scan.files and not names_a_patient(scan.patient_id):
                    self._unnamed.append(scan)

    def of(self, cbct: FoundScan) -> FoundScan:
        """The patient's CT that is nearest in date, or else the one that a DICOM REG joins to the CBCT."""
        found = self._of_patient(cbct)
        if self._presumed:  # An undecided series from the CBCT's own scanner is still no planning CT.
            found = [ct for ct in found if ct.kind is Kind.PLANNING_CT or ct.scanner != cbct.scanner]
            found = [replace(ct, kind=Kind.PLANNING_CT) for ct in found]
        if not found:
            if names_a_patient(cbct.patient_id):
                raise CBCTError("Found no planning CT with its patient ID.")
            raise CBCTError(
                "Found no planning CT in its patient's folder. A scan with no patient ID goes by its top folder, "
                "so keep each patient's scans in one folder, and name the folder above it."
            )
        if not (found := [ct for ct in found if not (ct.born and cbct.born and ct.born != cbct.born)]):
            raise CBCTError("The planning CT with its patient ID has another date of birth.")
        return self._nearest(cbct, list({self._code_of(ct): ct for ct in reversed(found)}.values())[::-1])

    def _of_patient(self, cbct: FoundScan) -> list[FoundScan]:
        """The CTs with the CBCT's patient ID, or else those in its folder, or else those that a REG joins to it."""
        if names_a_patient(cbct.patient_id) and (found := self._by_key[cbct.patient]):
            return found
        # Only its folder can join an image file to a series that has a patient ID.
        nearby = self._by_key[f"folder {cbct.patient_folder}"]
        found = [ct for ct in nearby if ct.patient == cbct.patient] or [
            ct for ct in nearby if bool(ct.files) != bool(cbct.files)
        ]
        own = [ct for ct in found if not self._lies_with_other_cbcts(ct, cbct)]
        if not own and not names_a_patient(cbct.patient_id) and (linked := self._linked_to(cbct)):
            return linked
        if found and not own:
            raise CBCTError(
                "Every CT in its patient's folder lies in a subfolder with other CBCTs, which may be another "
                "patient's. Move its CT up into the patient's folder, or give each patient a folder at the top."
            )
        if len({ct.patient for ct in own}) > 1:
            raise CBCTError("Its folder holds the CTs of several patients. Give each patient a folder.")
        return own

    def _linked_to(self, cbct: FoundScan) -> list[FoundScan]:
        """The anonymised CT that a REG joins to the CBCT, wherever it lies."""
        return [ct for ct in self._unnamed if stored_registration(cbct, ct) is not None]

    def _lies_with_other_cbcts(self, ct: FoundScan, cbct: FoundScan) -> bool:
        """Whether a folder holds the CT and a CBCT, but not this one, as in site/p1/ and site/p2/."""
        folders = {*ct.relative.parents, ct.relative} & self._holding_cbcts
        return any(not cbct.relative.is_relative_to(folder) for folder in folders)

    def _nearest(self, cbct: FoundScan, found: list[FoundScan]) -> FoundScan:
        days = [abs((ct.day - cbct.day).days) for ct in found if ct.day and cbct.day]
        if dated := len(days) == len(found):
            found = [ct for ct, apart in zip(found, days, strict=True) if apart == min(days)]
        if len(found) > 1:
            found = [ct for ct in found if stored_registration(cbct, ct) is not None] or found
        if undecided := [ct for ct in found if ct.kind is Kind.UNDECIDED]:
            raise CBCTError(
                f"Scan {self._code_of(undecided[0])} may be its planning CT, but its kind is undecided. "
                "If it is one, name its scanner in --ct-scanners."
            )
        if len(found) == 1:
            return found[0]
        listed = f"{len(found)} planning CTs ({', '.join(map(self._code_of, found[:4]))}{', ...' * (len(found) > 4)})"
        if dated:
            raise CBCTError(f"{listed} are equally near in date. Move all but one away.")
        raise CBCTError(
            f"It could belong to {listed}, and dates are missing. Put dates such as 2024-03-15 in the scans' names, "
            "and give each patient a folder at the top."
        )


def stored_registration(cbct: FoundScan, ct: FoundScan) -> np.ndarray | None:
    """What moves the CT onto the CBCT, if a DICOM REG joins them. It is only a start, so a bad one is passed over."""
    if shared := sorted(set(cbct.files) & set(ct.files), key=str):
        with suppress(CBCTError):
            uids = (SeriesUids(scan.frame, frozenset([scan.instance])) for scan in (cbct, ct))
            matrix = find_registration([shared[0].path], *uids, files=shared)
            if matrix is not None and np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-3):
                return matrix
    return None
