"""Chooses among a patient's CTs the one that goes with a CBCT."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from typing import Protocol, TypeVar

import numpy as np

from cbct_correction.datasets.kinds import Kind
from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.files import DicomFile
from cbct_correction.io.transforms import find_registration


class Facts(Protocol):
    @property
    def kind(self) -> Kind: ...
    @property
    def day(self) -> date | None: ...
    @property
    def born(self) -> str: ...
    @property
    def frame(self) -> str: ...
    @property
    def files(self) -> Sequence[DicomFile]: ...


T = TypeVar("T", bound=Facts)


def nearest_ct(cbct: T, cts: Sequence[T], code_of: Callable[[T], str], advice_on_dates: str = "") -> T:
    """The nearest in date, or else the one that a DICOM REG joins to the CBCT. Raises `CBCTError` rather than guess."""
    found = [ct for ct in cts if not (ct.born and cbct.born and ct.born != cbct.born)]
    if not found:
        raise CBCTError("The planning CT with its patient ID has another date of birth.")
    days = [abs((ct.day - cbct.day).days) for ct in found if ct.day and cbct.day]
    if dated := len(days) == len(found):
        found = [ct for ct, apart in zip(found, days, strict=True) if apart == min(days)]
    if len(found) > 1:
        found = [ct for ct in found if stored_registration(cbct, ct) is not None] or found
    if undecided := [code_of(ct) for ct in found if ct.kind is Kind.UNDECIDED]:
        raise CBCTError(f"Scan {undecided[0]} may be its planning CT, but its kind is undecided.")
    if len(found) > 1:
        listed = f"{len(found)} planning CTs ({', '.join(map(code_of, found[:4]))}{', ...' * (len(found) > 4)})"
        if dated:
            raise CBCTError(f"{listed} are equally near in date. Move all but one away.")
        raise CBCTError(f"It could belong to {listed}, and dates are missing.{advice_on_dates}")
    return found[0]


def stored_registration(cbct: Facts, ct: Facts) -> np.ndarray | None:
    """What moves the CT onto the CBCT, if a DICOM REG joins them. It is only a start, so a bad one is passed over."""
    if cbct.frame and ct.frame and (shared := {file.path for file in set(cbct.files) & set(ct.files)}):
        with suppress(CBCTError):
            matrix = find_registration(sorted(shared), cbct.frame, ct.frame)
            if matrix is not None and np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-3):
                return matrix
    return None
