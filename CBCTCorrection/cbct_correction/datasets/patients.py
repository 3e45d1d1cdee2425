"""Compares patient IDs, in any case of letters. Standard library only."""

import re
from collections.abc import Iterable

_NOBODY = re.compile(
    r"[\W_0]*|[\W_x]*|(anon(ym[a-z]*)?|unknown|none|null|empty|n/?a|no|removed|de.?identified|patient|id|[\W_])*+"
)


def names_a_patient(patient_id: str) -> bool:
    """False for a blank, and for what anonymisers give to everybody."""
    return not _NOBODY.fullmatch(patient_id.casefold())


def patients_differ(patient_ids: Iterable[str]) -> bool:
    """Whether the IDs are of several patients. Blank ones are passed over."""
    return len({patient_id.strip().casefold() for patient_id in patient_ids} - {""}) > 1
