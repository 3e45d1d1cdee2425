"""Copies a scan's structure sets and registrations, so that they refer to its corrected series."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from pydicom import Dataset, uid

from cbct_correction.io.dicom.attributes import begin_series, reference, save
from cbct_correction.io.dicom.copying import Successors, copied
from cbct_correction.io.dicom.objects import items, referenced_images
from cbct_correction.io.dicom.registrations import finish_registration
from cbct_correction.io.dicom.rtstruct import contour_points
from cbct_correction.io.dicom.rtstruct_writing import finish_structure_set
from cbct_correction.io.dicom.slices import DicomSlice
from cbct_correction.options.correction import EquipmentOptions

_OF_THE_ORIGINAL = ("InstanceCreatorUID", "ReviewDate", "ReviewTime", "ReviewerName", "DeviceUID", "GantryID")


class CompanionWriter:
    """Writes copies that refer to `images`, the new slices of the series of `header`.

    The slice `images[first]` was made from the first of `source`, and so on.
    """

    def __init__(
        self,
        source: Sequence[DicomSlice],
        header: Dataset,
        images: list[Dataset],
        equipment: EquipmentOptions,
        first: int,
    ) -> None:
        by_source: dict[str, dict[int, Dataset]] = defaultdict(dict)
        for piece, image in zip(source, images[first : first + len(source)], strict=True):
            by_source[piece.header.SOPInstanceUID][piece.frame + 1] = image
        self._successors = Successors({source[0].header.SeriesInstanceUID: header.SeriesInstanceUID}, by_source)
        self._header, self._images, self._equipment = header, images, equipment
        self._new_frame = not source[0].get("FrameOfReferenceUID")
        self.notes: list[str] = []
        """A sentence for each structure that lost a damaged contour."""

    def write(self, original: Dataset, folder: Path, number: int) -> str:
        """Returns the modality of the copy."""
        self._drop_damaged_contours(original)
        copy = copied(original, self._successors)
        if self._new_frame:
            self._move_to_new_frame(copy)
        for keyword in _OF_THE_ORIGINAL:
            copy.pop(keyword, None)
        begin_series(copy, self._equipment)
        copy.SeriesDescription = self._header.SeriesDescription
        if original.SOPClassUID == uid.RTStructureSetStorage:
            copy.PredecessorStructureSetSequence = [reference(original)]
            finish_structure_set(copy, self._header, self._images)
        else:
            finish_registration(copy)
        save(copy, folder / f"{copy.Modality}.{number}.dcm")
        return copy.Modality

    def _drop_damaged_contours(self, original: Dataset) -> None:
        names = {roi.get("ROINumber"): roi.get("ROIName") for roi in items(original, "StructureSetROISequence")}
        for drawn in items(original, "ROIContourSequence"):
            contours = list(items(drawn, "ContourSequence"))
            drawn.ContourSequence = sound = [contour for contour in contours if len(contour_points(contour))]
            if lost := len(contours) - len(sound):
                name = names.get(number := drawn.get("ReferencedROINumber")) or f"ROI {number}"
                self.notes.append(f"{lost} of the {len(contours)} contours of '{name}' are damaged, and were left out.")
            if not sound:
                del drawn.ContourSequence  # It may be absent, but not empty.

    def _move_to_new_frame(self, copy: Dataset) -> None:
        """An anonymiser took the frame of reference from the images, and may have left it in their companions."""
        frame, images = self._header.FrameOfReferenceUID, {image.ReferencedSOPInstanceUID for image in self._images}
        for roi in items(copy, "StructureSetROISequence"):
            roi.ReferencedFrameOfReferenceUID = frame
        for item in items(copy, "RegistrationSequence"):
            if referenced_images(item) & images:
                if item.get("FrameOfReferenceUID") == copy.get("FrameOfReferenceUID"):
                    copy.FrameOfReferenceUID = frame
                item.FrameOfReferenceUID = frame
