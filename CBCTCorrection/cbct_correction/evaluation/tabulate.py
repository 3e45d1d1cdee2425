"""Lays a study's figures out as rows, each with its tolerance."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.depth.comparison import depth_notes, depth_rows
from cbct_correction.evaluation.depth.result import Depths
from cbct_correction.evaluation.metrics.roi_statistics import RoiStatistics, cnr, snu
from cbct_correction.evaluation.metrics.values import difference
from cbct_correction.evaluation.rois.roi import Roi, distinct
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.table import Limit, Measurement, Row
from cbct_correction.options.measuring import Tolerances

AGREEMENT_LABELS = {
    "me": ("Mean error (HU)", 1),
    "mae": ("MAE (HU)", 1),
    "median_ae": ("Median absolute error (HU)", 1),
    "iqr_ae": ("IQR of absolute error (HU)", 1),
    "psnr": ("PSNR (dB)", 2),
    "ssim": ("SSIM", 4),
    "ncc": ("NCC", 4),
}
Statistics = Mapping[Roi, Sequence[RoiStatistics]]


def tabulate(
    study: Study,
    statistics: Statistics,
    contrasts: Sequence[tuple[str, str]],
    tolerances: Tolerances,
    depths: Depths | None = None,
) -> Measurement:
    """`statistics` has `study.statistics` of each ROI. `contrasts` pairs ROI names or tissues, foreground first."""
    names = distinct(roi.name for roi in statistics)
    statistics = {replace(roi, name=name): found for name, (roi, found) in zip(names, statistics.items(), strict=True)}
    overall, *by_tissue = _agreement_rows(study, tolerances)
    rows = [
        *overall,
        *(depth_rows(study, depths, tolerances.max_depth_error_mm) if depths else ()),
        *_fidelity_rows(study, tolerances),
        *_uniformity_rows(statistics, tolerances),
        *_contrast_rows(statistics, contrasts),
        *_roi_rows(study, statistics, tolerances),
        *(row for rows in by_tissue for row in rows),
    ]
    notes = [*study.notes, *(depth_notes(study, depths) if depths else ())]
    if clipped := [roi.name for roi, found in statistics.items() if found[0].clipped]:
        notes.append(f"Only the part inside the field of view was measured of: {', '.join(clipped)}.")
    if any(roi.self_placed for roi in statistics):
        notes.append("With no reference, automatic ROIs go where the last volume looks right: their SNU is not judged.")
    if study.reference is None and all(roi.expected_hu is None for roi in statistics):
        notes.append("With no reference and no expected values, the accuracy of the HU was not checked.")
    return Measurement(study.names, study.reference is not None, rows, notes, depths, study.circular)


def _agreement_rows(study: Study, tolerances: Tolerances) -> Iterator[list[Row]]:
    scored = study.reference is not None
    limits = {
        "me": Limit(-tolerances.max_me_hu, tolerances.max_me_hu, required=scored),
        "mae": Limit(high=tolerances.max_mae_hu, required=scored),
    }
    for tissue in study.agreements[0]:
        whole = tissue == "all"
        yield [
            Row(
                "Against the reference" + ("" if whole else f", in {tissue}"),
                label,
                (key,) if whole else ("tissues", tissue, key),
                [found[tissue][key] for found in study.agreements],
                digits,
                limits.get(key) if whole else None,
                against_reference=True,
            )
            for key, (label, digits) in AGREEMENT_LABELS.items()
        ]


def _fidelity_rows(study: Study, tolerances: Tolerances) -> Iterator[Row]:
    change = tolerances.max_detail_change
    for key, label, digits, limit in (
        ("detail", "Fine structure kept", 2, Limit(1 - change, 1 + change)),
        ("anatomy", "Correlation of anatomy", 2, Limit(low=tolerances.min_anatomy)),
        ("outline_shift_mm", "Outline moved (mm)", 1, Limit(high=tolerances.max_outline_shift_mm)),
        ("gas_shift_mm", "Gas moved (mm)", 1, Limit(high=tolerances.max_gas_shift_mm)),
        ("gas_erased_ml", "Gas erased (ml)", 1, None),
        ("gas_invented_ml", "Gas invented (ml)", 1, None),
    ):
        if study.fidelities:
            values = [None, *(found[key] for found in study.fidelities)]
            yield Row("Against the input CBCT", label, (key,), values, digits, limit)


def _uniformity_rows(statistics: Statistics, tolerances: Tolerances) -> Iterator[Row]:
    for tissue in dict.fromkeys(roi.tissue for roi in statistics if roi.tissue):
        group = [found for roi, found in statistics.items() if roi.tissue == tissue]
        if len(group) > 1:
            values = [snu(column) for column in zip(*group, strict=True)]
            circular = any(roi.self_placed for roi in statistics if roi.tissue == tissue)
            limit = None if circular else Limit(high=tolerances.max_snu)
            yield Row("Uniformity and contrast", f"SNU of {tissue}", ("snu", tissue), values, 3, limit)


def _contrast_rows(statistics: Statistics, contrasts: Sequence[tuple[str, str]]) -> Iterator[Row]:
    def columns(name: str) -> list[tuple[RoiStatistics, ...]]:
        group = [found for roi, found in statistics.items() if roi.name.strip() == name.strip()]
        group = group or [found for roi, found in statistics.items() if roi.tissue == name.strip().lower()]
        if not group:
            raise CBCTError(f"CNR needs an ROI or a tissue named '{name}', and there is none.")
        return list(zip(*group, strict=True))

    if not contrasts and {"muscle", "fat"} <= {roi.tissue for roi in statistics}:
        contrasts = [("muscle", "fat")]
    for foreground, background in contrasts:
        values = [cnr(*pair) for pair in zip(columns(foreground), columns(background), strict=True)]
        pair_name = f"{foreground.strip()} against {background.strip()}"
        yield Row("Uniformity and contrast", f"CNR of {pair_name}", ("cnr", pair_name), values, 2)


def _roi_rows(study: Study, statistics: Statistics, tolerances: Tolerances) -> Iterator[Row]:
    count = len(study.scans)
    for roi, found in statistics.items():
        allowed = tolerances.max_roi_error_hu if roi.tolerance_hu is None else roi.tolerance_hu
        means = [one.mean for one in found]
        expected = (
            None if roi.expected_hu is None else Limit(roi.expected_hu - allowed, roi.expected_hu + allowed, True)
        )
        yield Row("ROIs", f"{roi.name}: mean (HU)", ("rois", roi.name, "mean"), means, 1, expected)
        yield Row("ROIs", f"{roi.name}: SD (HU)", ("rois", roi.name, "sd"), [one.sd for one in found])
        if study.reference:
            errors = [difference(study.unscored.get(n, means[n]), means[-1]) for n in range(count)]
            key = ("rois", roi.name, "difference")
            yield Row(
                "ROIs", f"{roi.name}: difference (HU)", key, errors, 1, Limit(-allowed, allowed), against_reference=True
            )
