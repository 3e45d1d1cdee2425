"""Which beams can be calculated, and how penetrating they are taken to be."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from cbct_correction.io.dicom.rtplan import TreatmentBeam

_FLATTENED = {4: 0.63, 6: 0.675, 8: 0.71, 10: 0.733, 15: 0.762, 18: 0.78, 25: 0.80}
_UNFLATTENED = {6: 0.65, 10: 0.71}
"""TPR20,10 by nominal MV. Makers tune their unflattened beams differently, and these lie between them."""


def tissue_phantom_ratio(energy_mv: float, flattened: bool) -> float:
    """The TPR20,10 of a typical linac, which is all that the pencil kernel needs to know of a beam."""
    table = _FLATTENED if flattened else _UNFLATTENED
    return float(np.interp(energy_mv, list(table), list(table.values())))


def refusal(beams: Iterable[TreatmentBeam]) -> str:
    """A sentence that names the beams whose dose cannot be calculated and why, or nothing."""
    names = defaultdict(list)
    for beam in beams:
        if beam.obstacle:
            names[beam.obstacle].append(beam.name)
        elif not min(_FLATTENED) <= beam.energy_mv <= max(_FLATTENED):
            energies = f"{min(_FLATTENED)} to {max(_FLATTENED)} MV"
            names[f"has an energy of {beam.energy_mv:g} MV, outside {energies}"].append(beam.name)
    causes = (
        f"{'each of the beams' if len(some) > 1 else 'the beam'} {', '.join(map(repr, some))} {obstacle}"
        for obstacle, some in names.items()
    )
    return f"No dose is calculated, because {' and '.join(causes)}." if names else ""
