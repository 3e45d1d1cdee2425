"""Volumes of one patient, checked for alignment and brought onto the same voxels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.evaluation.rois.automatic import place_rois
from cbct_correction.evaluation.rois.roi import Roi, covered_by
from cbct_correction.evaluation.rois.statistics import RoiStatistics, roi_statistics
from cbct_correction.evaluation.rows import Caveat, Verdict
from cbct_correction.evaluation.values import NotMeasurable
from cbct_correction.image.body import body_of
from cbct_correction.image.field_of_view.fitting import TRUNCATION_NOTE
from cbct_correction.image.field_of_view.masks import scanned_interior
from cbct_correction.image.grid import Box, bounding_box, resample
from cbct_correction.image.masks import GAS_LEVEL, body_mask, mismatched_gas, relative_density
from cbct_correction.image.scan import Scan
from cbct_correction.image.units import AIR_HU
from cbct_correction.io.record import Record
from cbct_correction.options.measuring import MeasureOptions
from cbct_correction.progress import Progress, silent
from cbct_correction.registration.alignment import check_alignment

ERROR_LIMIT_HU = 300
"""The end of the colour scale of every error map."""

_MARGIN = 8
"""Voxels kept around the field of view: its trimmed edge, and SSIM's window."""
_Result = TypeVar("_Result")


class NotAligned(CBCTError):
    """The scan and the reference need registering."""


class Study:
    """The first of `scans` is the CBCT, and any others are versions of it.

    Masks come from the CBCT and the reference alone, so that every version is scored on the same voxels.
    """

    def __init__(
        self,
        scans: Mapping[str, Scan],
        reference: Scan | None = None,
        mask: Sequence[Roi] = (),
        options: MeasureOptions | None = None,
        progress: Progress = silent,
    ) -> None:
        self.names, self.scans, self.reference = list(scans), list(scans.values()), reference
        self.options, self.has_own_mask = options or MeasureOptions(), bool(mask)
        self.notes: list[str | Caveat] = [
            f"{name} has no negative values, so it was read as HU + {scan.offset_hu}."
            for name, scan in [*scans.items(), ("The reference", reference)]
            if scan and scan.offset_hu
        ]
        self.guided: set[int] = set()
        self.uncertainty: Scan | None = None
        """The error that the network expects in the last scan."""
        self._results: dict[object, Any] = {}
        self._statistics: WeakKeyDictionary[Roi, list[RoiStatistics]] = WeakKeyDictionary()
        progress(0, "Checking the alignment")
        first = self.scans[0]
        self.unscored = self._check_alignment()
        progress(0.4, "Outlining the body")
        field = scanned_interior(first.hu, first.grid.spacing_mm)
        chosen = np.ones(first.hu.shape, bool) if self.options.region == "whole" else None
        chosen = covered_by(mask, first.grid) if mask else chosen
        box = bounding_box(field if chosen is None else field | chosen, _MARGIN)
        self.grid, self.field = first.grid.cropped(box), field[box]
        if not self.field.size:
            raise CBCTError(f"'{self.names[0]}' holds nothing but air, or something too small to measure.")

        self._uncovered: list[np.ndarray] = []
        self.volumes = [self._resampled(scan, index not in self.unscored) for index, scan in enumerate(self.scans)]
        wanted = self.body if chosen is None else chosen[box]
        self.reference_hu = self._resampled(reference, True) if reference else None
        self.mask = self._covered(wanted)
        if (share := np.count_nonzero(self.mask) / (np.count_nonzero(wanted) or 1)) < 0.95 and self.mask.any():
            self.notes.append(f"Only {share:.0%} of the mask is covered by every volume, and only that was compared.")
        if self.options.gas == "exclude" and self.reference_hu is not None:
            self.mask = self.mask & ~mismatched_gas(self.volumes[0], self.reference_hu, self.grid.spacing_mm)
        if reference and not self.mask.any():
            raise CBCTError("The mask is empty where the volumes overlap, so there is nothing to compare.")

    def read_records(self, records: Sequence[Record], fingerprint: Callable[[], str]) -> None:
        """Notes what was done to each scan. `fingerprint` gives the reference's, as it was before any resampling."""
        self.notes += [
            Caveat(TRUNCATION_NOTE, Verdict.INCOMPLETE, [n]) for n, one in enumerate(records) if one.truncated
        ]
        if records[0].extension:
            self.notes.append(f"{self.names[0]} holds tissue borrowed from a planning CT, and its scores include that.")
        self.guided = {index for index, record in enumerate(records) if record.guide}
        own = fingerprint() if self.reference and self.guided else None
        for index in sorted(self.guided) if self.reference else ():
            name = self.names[index]
            if records[index].guide == own:
                text = f"The reference guided the correction of {name}, so scores against it are circular"
                self.notes.append(Caveat(f"{text} and are not judged.", Verdict.CIRCULAR, [index]))
            elif self.options.guided_by == "reference":  # A resampled or cropped copy has another fingerprint.
                text = (
                    f"A CT guided the correction of {name}, and the reference may be a copy of it, so scores against "
                    "it count as circular and are not judged. If it is a different scan, say so with --guided-by "
                    "another-ct, or Guided by in the options."
                )
                self.notes.append(Caveat(text, Verdict.CIRCULAR, [index]))
            else:
                self.notes.append(f"{name} is judged on your word that a CT other than the reference guided it.")

    def once(self, compute: Callable[["Study"], _Result]) -> _Result:
        """`compute(self)`, which is remembered, so that a metric of whole volumes is not redone when an ROI moves."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        result: _Result = self._results[compute]
        return result

    @cached_property
    def body(self) -> np.ndarray:
        """Inside the field of view, and without the reference's couch."""
        if self.reference is None:
            spacing_mm = self.grid.spacing_mm
            return body_mask(relative_density(self.volumes[0], spacing_mm) > GAS_LEVEL, spacing_mm) & self.field
        # Outlined on the whole reference: a lung that the field cuts open would not be enclosed.
        slices = self.reference.grid.indices(self.grid.corners())[:, 0].clip(0).astype(int)
        ct = self.reference.cropped((slice(slices.min(), slices.max() + 2), slice(None), slice(None)))
        return resample(body_of(ct), ct.grid, self.grid) & self.field

    def statistics(self, roi: Roi) -> list[RoiStatistics]:
        """For each scan, and then for the reference if there is one."""
        if roi not in self._statistics:
            near = (scan.around(roi.grid.corners(), 1) for scan in (*self.scans, self.reference) if scan)
            found = [roi_statistics(roi, scan, resample(self.field, self.grid, scan.grid)) for scan in near]
            box, inside = roi.on(self.grid)
            seen = inside & self.field[box]
            if (
                self.reference
                and isinstance(found[-1].mean, float)
                and self._covered(seen, box).sum() < 0.95 * seen.sum()
            ):
                found[-1] = RoiStatistics.unmeasured("the volumes cover different parts of it")
            self._statistics[roi] = found
        return self._statistics[roi]

    def with_expected(self, roi: Roi) -> Roi:
        """For a template: an ROI with no expected value takes the reference's mean."""
        if roi.expected_hu is None and self.reference and isinstance(mean := self.statistics(roi)[-1].mean, float):
            return replace(roi, expected_hu=round(mean, 1))
        return roi

    def automatic_rois(self) -> list[Roi]:
        """Cubes in uniform fat and muscle, which are found on the reference, or else on the last scan."""
        guide = self.volumes[-1] if self.reference_hu is None else self.reference_hu
        rois = place_rois(guide, self.volumes[0], self._covered(self.body), self.grid, self.options.roi_size_mm)
        if absent := sorted({"fat", "muscle"} - {roi.tissue for roi in rois}):
            self.notes.append(f"No uniform {' or '.join(absent)} was found for the automatic ROIs.")
        return [replace(roi, self_placed=self.reference is None) for roi in rois]

    def error_map(self, index: int) -> np.ndarray:
        """A scan less the reference, on `grid`; 0 outside the mask."""
        if self.reference_hu is None or index in self.unscored:
            raise CBCTError("An error map needs a reference that is aligned with the volume.")
        return np.where(self.mask, np.subtract(self.volumes[index], self.reference_hu, dtype=np.float32), 0)

    def _check_alignment(self) -> dict[int, NotMeasurable]:
        """Raises `NotAligned` for the CBCT. Returns the other scans that cannot be scored, by their index."""
        if self.reference is None:
            return {}
        alignment = check_alignment(self.scans[0], self.reference)
        if alignment.problem:
            raise NotAligned(f"'{self.names[0]}' and the reference are not aligned: {alignment.problem}.")
        self.notes += [alignment.note] if alignment.note else []
        unscored = {}
        for n, scan in enumerate(self.scans[1:], 1):
            # An extended result has tissue where the CBCT has none, and so passes only as the second of the two.
            if problem := check_alignment(scan, self.scans[0]).problem and check_alignment(self.scans[0], scan).problem:
                self.notes.append(f"{self.names[n]} is not aligned with {self.names[0]}: {problem}.")
                unscored[n] = NotMeasurable("not aligned")
        return unscored

    def _resampled(self, scan: Scan, limits_mask: bool) -> np.ndarray:
        hu = scan.on(self.grid)
        if not np.may_share_memory(hu, scan.hu) and np.isnan(hu.min()):
            hu[beyond := np.isnan(hu)] = AIR_HU
            self._uncovered += [beyond] * limits_mask
        return hu

    def _covered(self, mask: np.ndarray, box: Box = ()) -> np.ndarray:
        """The part of a mask of `box` that every volume covers."""
        return reduce(lambda inside, beyond: inside & ~beyond[box], self._uncovered, mask)
