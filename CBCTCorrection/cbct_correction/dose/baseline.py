"""Everything about the plan that each day is compared with. It is prepared once for a course."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from cbct_correction.correction.guide import Guide
from cbct_correction.dose.beams.quality import refusal
from cbct_correction.dose.calculation import Calculation
from cbct_correction.dose.dvh import SampledStructure
from cbct_correction.dose.export import PatientExport
from cbct_correction.dose.planned import PlannedDose, scale_to_beam_doses
from cbct_correction.dose.results import PlanResult
from cbct_correction.dose.stored_dose import course_dose
from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.density_table import DensityTable
from cbct_correction.io.atomic import replacing
from cbct_correction.io.checksums import short_hash
from cbct_correction.io.dicom.rtplan import TreatmentBeam, read_plan
from cbct_correction.io.dicom.rtstruct import read_structures
from cbct_correction.io.reading import read_volume
from cbct_correction.options.dose import DoseOptions
from cbct_correction.progress import Progress

EVALUATED = ("target", "organ", "body", "other")
"""The kinds of structure that get a dose-volume histogram."""

_MISSED = (
    "No dose is calculated, because the plan's beams do not reach the place where its RT Dose is highest. "
    "Check that the plan, the dose and the CT belong together."
)


class Baseline:
    def __init__(
        self, export: PatientExport, table: DensityTable, options: DoseOptions, cache: Path, progress: Progress
    ) -> None:
        """The engine's dose on the planning CT is kept in the folder `cache`, whose name must depend on the rest."""
        progress(0, "Reading the plan")
        self._cache, self._progress = cache, progress
        self.plan = read_plan(export.plan, str(export.ct_header.get("PatientPosition") or ""))
        refused = refusal(self.plan.beams)
        if not (refused or find_spec("pydosert")):
            raise CBCTError("Calculating dose needs PyDoseRT. Install this package with its extra: [dose].")
        image = read_volume(export.ct.place, export.ct.series, export.ct.files).image
        self.frame = (export.ct.frame, export.ct_header.get("PositionReferenceIndicator"))
        self.guide, self.orientation = Guide(image, extend=True), image[:1, :1, :1]
        self.guide.may_be_the_scan, ct = True, self.guide.ct
        drawn = read_structures(export.structures, float(ct.grid.spacing_mm[0]))
        self.structures = [one for one in drawn.structures if one.frame in ("", export.ct.frame)]
        self.calculation = calculation = Calculation(self.plan.beams, ct, self.structures, table, options)
        self.samples = {
            one.name: SampledStructure.of(one, calculation.ct)
            for one in self.structures
            if one.kind in EVALUATED and not one.is_empty
        }
        targets = [self.samples.get(one.name) for one in self.structures if one.kind == "target"]
        targets_mm = [target.points_mm for target in targets if target and len(target.points_mm)]

        stored = course_dose(export.doses, self.plan)
        self.planned: PlannedDose | None = None
        if stored is not None:
            engine = np.zeros(calculation.grid.shape, np.float32) if refused else self._engine_dose(self.plan.beams)
            self.planned = PlannedDose.from_planning_system(stored, engine, calculation.ct)
            refused = refused or _MISSED * (not self.planned.scale)
        elif not refused:
            if not (engine := self._engine_dose(self.plan.beams)).any():
                raise CBCTError("The plan's beams miss the patient. Check that the plan and the CT belong together.")
            scale, basis = scale_to_beam_doses(self.plan, self._engine_dose, calculation.grid, targets_mm)
            self.planned = PlannedDose.from_engine(engine, calculation.grid, scale, basis)

        notes = [*drawn.notes, self.planned.note if self.planned else "", self._density_note(table)]
        self.result = PlanResult(
            fractions=self.plan.fractions,
            beams=len(self.plan.beams),
            target_gy=self.planned.target_gy(targets_mm) if self.planned else None,
            refused=refused or None,
            notes=list(filter(None, notes)),
        )

    def _engine_dose(self, beams: Sequence[TreatmentBeam]) -> np.ndarray:
        path = self._cache / f"{short_hash([beam.name for beam in beams])}.npy"
        if not path.exists():
            dose = self.calculation.dose(self.calculation.ct, beams, self._progress)
            with replacing(path) as draft:
                np.save(draft, dose)
        return np.asarray(np.load(path))

    def _density_note(self, table: DensityTable) -> str:
        couch = "the plan's couch structures" if self.calculation.couch else "no couch, since the plan draws none"
        return f"Both images are calculated with {table.name} of densities, and with {couch}."
