"""A plan's beams, couch and boluses, ready to be calculated on any anatomy in the plan's frame."""

from collections.abc import Sequence

import numpy as np

from cbct_correction.dose.anatomy import Anatomy
from cbct_correction.dose.beams.depth import beam_depth
from cbct_correction.dose.beams.fluence import FluenceField, fields_of
from cbct_correction.dose.grids import averaged, covering, grown
from cbct_correction.dose.results import BeamDepth
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.image.body import body_of
from cbct_correction.image.grid import bounding_box
from cbct_correction.image.scan import Scan
from cbct_correction.image.structure import Structure
from cbct_correction.io.dicom.rtplan import TreatmentBeam
from cbct_correction.options.dose import DoseOptions
from cbct_correction.progress import Progress, part_of, silent

MARGIN_MM = 50.0
"""Around the planned body, for a patient who has grown or lies elsewhere."""
_ACCESSORY_PIXEL_MM = 1.0


class Calculation:
    def __init__(
        self,
        beams: Sequence[TreatmentBeam],
        ct: Scan,
        structures: Sequence[Structure],
        table: DensityTable,
        options: DoseOptions,
    ) -> None:
        self.beams, self._table, self._options = beams, table, options
        body = body_of(ct)
        room = grown(ct.grid.cropped(bounding_box(body)), MARGIN_MM).corners()
        self.image_grid = covering(ct.grid, np.concatenate([room, ct.grid.corners()]))
        """The CT's, enlarged where it leaves no room around the body."""
        worn = {number for beam in beams for number in beam.bolus}
        accessories = [
            one
            for one in structures
            if not one.is_empty and (one.number in worn or (one.kind == "support" and one.density is not None))
        ]
        indices = ct.grid.indices(np.concatenate([room, *(one.bounds for one in accessories)]))
        indices[:, 0] = indices[:, 0].clip(-0.5, len(ct.hu) - 0.5)
        self.grid = covering(ct.grid, ct.grid.positions(indices), options.grid_mm)
        self.ct = Anatomy.of(ct, body, table, self.grid)
        self.couch = [one for one in accessories if one.number not in worn]
        self._couch = self._density_of(self.couch)
        self._boluses = {one.number: self._density_of([one]) for one in accessories if one.number in worn}
        self._fields: dict[tuple[TreatmentBeam, ...], list[FluenceField]] = {}

    def anatomy(self, scan: Scan) -> Anatomy:
        """`scan` must have the axes of the planning CT."""
        return Anatomy.of(scan, body_of(scan), self._table, self.grid)

    def dose(self, anatomy: Anatomy, beams: Sequence[TreatmentBeam] = (), progress: Progress = silent) -> np.ndarray:
        """The engine's own, on `grid`, of some of the beams or else of all."""
        from cbct_correction.dose.beams.pencil_beam import calculate  # A plan that is refused needs no PyDoseRT.

        key = tuple(beams or self.beams)
        if key not in self._fields:
            self._fields[key] = fields_of(key, self._options.arc_step_degrees)
        total, boluses = np.zeros(self.grid.shape, np.float32), {beam.bolus for beam in key}
        for count, bolus in enumerate(boluses):
            fields = [field for field in self._fields[key] if field.beam.bolus == bolus]
            part = part_of(progress, count / len(boluses), (count + 1) / len(boluses))
            total += calculate(fields, self._in_the_beam(anatomy, bolus), self.grid, part)
        return total

    def depths(self, today: Anatomy) -> dict[str, BeamDepth]:
        depths = {}
        for beam in self.beams:
            before, now = (self._in_the_beam(anatomy, beam.bolus) for anatomy in (self.ct, today))
            depths[beam.name] = beam_depth(beam, before, now, self.grid)
        return depths

    def _in_the_beam(self, anatomy: Anatomy, bolus: frozenset[int]) -> np.ndarray:
        """The couch and boluses stay where they were planned, and give way to the body."""
        accessories = self._couch + sum(self._boluses.get(number, 0) for number in bolus)
        return anatomy.density + accessories * (1 - anatomy.filled).clip(min=0)

    def _density_of(self, structures: Sequence[Structure]) -> np.ndarray:
        """A couch's core is drawn inside its shell, so smaller structures cover larger ones."""
        if not structures:
            return np.zeros(self.grid.shape, np.float32)
        spacing_mm = np.array([self.ct.scan.grid.spacing_mm[0], _ACCESSORY_PIXEL_MM, _ACCESSORY_PIXEL_MM])
        fine = covering(self.ct.scan.grid, np.concatenate([one.bounds for one in structures]), spacing_mm)
        density = np.zeros(fine.shape, np.float32)
        for one in sorted(structures, key=lambda one: -np.ptp(one.bounds, axis=0).prod()):
            density[one.mask(fine)] = 1.0 if one.density is None else one.density
        return averaged(density, fine, self.grid)
