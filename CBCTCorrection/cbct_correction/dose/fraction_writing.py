"""Writes one day's folder: DICOM for a planning system, volumes for a viewer, and its pictures and figures."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cbct_correction.dose import files
from cbct_correction.dose.baseline import Baseline
from cbct_correction.dose.dvh import VOLUME_PERCENT
from cbct_correction.dose.fraction import Fraction
from cbct_correction.dose.report.charts import histogram_chart
from cbct_correction.dose.report.planes import dose_planes
from cbct_correction.image.filters import dilated
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.orientation import oriented_like
from cbct_correction.image.structure import Structure
from cbct_correction.io.atomic import filling
from cbct_correction.io.dicom.ct_series import series_header, write_slices
from cbct_correction.io.dicom.export import BORROWED_ROI
from cbct_correction.io.dicom.files import damage_as_error
from cbct_correction.io.dicom.rtdose import write_dose
from cbct_correction.io.dicom.rtstruct_writing import write_structures
from cbct_correction.io.dicom.slices import DicomSlice
from cbct_correction.io.quiet import quietly
from cbct_correction.io.record import Record
from cbct_correction.io.writing import write_volume
from cbct_correction.options.correction import EquipmentOptions

_DOSE_COMMENT = "Research only: the whole course on this day's anatomy"
_DPI = 130


def write_fraction(
    fraction: Fraction,
    baseline: Baseline,
    source: Sequence[DicomSlice],
    record: Record,
    equipment: EquipmentOptions,
    folder: Path,
) -> None:
    """Whole or not at all. Everything is in the plan's frame, so the plan can be laid on it as it is."""
    placed, planned = fraction.placed, baseline.planned
    with quietly(), filling(folder) as draft:
        (dicom := draft / files.DICOM).mkdir()
        with damage_as_error("scan"):
            header = series_header(source, record, equipment, own=True)
        header.FrameOfReferenceUID, header.PositionReferenceIndicator = baseline.frame
        # Planning systems expect the rows of a prone or feet-first patient to run as the planning CT's do.
        image = oriented_like(placed.scan.grid.image(placed.scan.hu), baseline.orientation)
        images = write_slices(image, header, (), dicom)
        borrowed = Structure.from_mask(BORROWED_ROI, placed.borrowed, placed.scan.grid, kind="other")
        structures = [*fraction.structures, borrowed]
        write_structures(structures, "Today", VoxelGrid.of(image), header, images, equipment, dicom / "RTSTRUCT.dcm")

        gy = difference = None
        if planned and fraction.gy is not None:
            tissue = fraction.anatomy.inside(planned.grid)
            # One voxel beyond the skin, so that interpolation does not lower the dose in it.
            gy = fraction.gy * dilated(tissue, (1, 1, 1))
            difference = np.where(tissue, fraction.gy - planned.gy, 0)
            dose = planned.grid.image(gy)
            write_dose(
                oriented_like(dose, image), header, baseline.plan.header, _DOSE_COMMENT, equipment, dicom / "RTDOSE.dcm"
            )
            write_volume(dose, draft / files.DOSE)
            write_volume(planned.grid.image(difference), draft / files.DIFFERENCE)
            chart = histogram_chart(fraction.histograms, fraction.result["structures"])
            chart.savefig(draft / files.DVH_PICTURE, dpi=_DPI)
        dose_planes(fraction, baseline, gy, difference).savefig(draft / files.DOSE_PICTURE, dpi=_DPI)

        histograms = {"volume_percent": VOLUME_PERCENT.tolist(), "structures": fraction.histograms}
        (draft / files.HISTOGRAMS).write_text(json.dumps(histograms), "utf-8")
        (draft / files.RESULT).write_text(json.dumps({"plan": baseline.result, "fraction": fraction.result}), "utf-8")
