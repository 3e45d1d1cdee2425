"""What patient IDs tell. Systems differ in their case. Standard library only."""

import re
from collections.abc import Iterable

_NOBODY = re.compile(r"[\W_0]*|anon(ym[a-z]*)?|unknown|none|n/?a|no.?id|removed|de.?identified")


def names_a_patient(patient_id: str) -> bool:
    """False for a blank, and for what anonymisers give to everybody."""
    return not _NOBODY.fullmatch(patient_id.casefold())


def patients_differ(patient_ids: Iterable[str]) -> bool:
    """A blank ID differs from none."""
    return len({patient_id.strip().casefold() for patient_id in patient_ids} - {""}) > 1
