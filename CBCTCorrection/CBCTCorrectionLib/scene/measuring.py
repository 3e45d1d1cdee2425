"""Hands the volumes and ROIs that the settings name to the engine's metrics."""

from collections.abc import Hashable
from functools import partial

import numpy as np
import slicer

from cbct_correction import CBCTError
from cbct_correction.evaluation.depth.comparison import Depths, compare_depths
from cbct_correction.evaluation.depth.rays import as_table
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.table import Measurement
from cbct_correction.evaluation.tabulate import tabulate
from cbct_correction.image.scan import Scan
from cbct_correction.io.checksums import fingerprint
from cbct_correction.io.names import distinct
from cbct_correction.io.record import Record
from cbct_correction.progress import Progress, part_of, silent
from CBCTCorrectionLib.scene.alignment import applyStoredRegistration
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.dicom import tagOf
from CBCTCorrectionLib.scene.geometry import stateOf, toWorld
from CBCTCorrectionLib.scene.inputs import checkPatient, checkScan, readyPlanningCt
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.results import recordOf, worldImage
from CBCTCorrectionLib.scene.review import uncertaintyOf
from CBCTCorrectionLib.scene.rois import roisOf
from CBCTCorrectionLib.scene.volumes import imageOf, placedVoxels


def stateOfVolumes(settings: MeasureSettings) -> Hashable:
    """A value that changes whenever the volumes would have to be compared again."""
    return settings.options, settings.samePatient, *((role, stateOf(one)) for role, one in settings.volumes.items())


def checkVolumes(settings: MeasureSettings) -> None:
    """Refuses what the command line would, and takes a planning CT with uneven slices in its resampled form."""
    if settings["CBCT"] is None:
        raise CBCTError("Choose the CBCT.")
    checkPatient(settings.volumes.values(), settings.samePatient)
    for role, volume in settings.volumes.items():
        if role != "Reference":
            checkScan(volume)
        else:
            settings.useResampledReference(readyPlanningCt(volume))


def pairUp(settings: MeasureSettings) -> None:
    """Does what DICOM says about the volumes, which comes before any comparison."""
    checkVolumes(settings)
    if settings["CBCT"] and settings["Reference"]:
        applyStoredRegistration(settings["CBCT"], settings["Reference"])


def measureScene(settings: MeasureSettings, progress: Progress = silent) -> Measurement:
    """Measures once, and keeps no result in the scene."""
    pairUp(settings)
    compared, rois = SceneStudy(settings, part_of(progress, 0, 0.4)), [roi for *_key, roi in LiveRois().of(settings)]
    return compared.table(settings, rois, compared.depths(settings), part_of(progress, 0.4, 1))


class LiveRois:
    """The ROIs of the settings' nodes. A node is read again only after `forget`."""

    def __init__(self) -> None:
        self._read: dict[tuple[slicer.vtkMRMLNode, float], dict[str, Roi]] = {}

    def forget(self, node: slicer.vtkMRMLNode) -> None:
        self._read = {key: rois for key, rois in self._read.items() if key[0] is not node}

    def of(self, settings: MeasureSettings) -> list[tuple[slicer.vtkMRMLNode, str, Roi]]:
        """Each with its node and its key there."""
        keys = [(node, settings.options.roi_size_mm) for node in settings.roiNodes]
        self._read = {key: self._read.get(key) or roisOf(*key) for key in keys}
        return [(node, key, roi) for (node, _), rois in self._read.items() for key, roi in rois.items()]


class SceneStudy:
    """The chosen volumes, compared once. It is out of date when their `stateOfVolumes` changes."""

    def __init__(self, settings: MeasureSettings, progress: Progress = silent) -> None:
        volumes, options = settings.volumes, settings.options
        self.roles = list(volumes)
        reference = volumes.pop("Reference", None)
        names = distinct(volume.GetName() for volume in volumes.values())
        self._scannedAs = tagOf(volumes["CBCT"], "PatientPosition")
        records = [recordOf(volume) or Record() for volume in volumes.values()]
        progress(0, "Reading the volumes")
        scans = {name: scanOf(volume) for name, volume in zip(names, volumes.values(), strict=True)}
        referenceScan = scanOf(reference) if reference else None
        self.study = offload(lambda: Study(scans, referenceScan, options=options, progress=part_of(progress, 0.2, 1)))
        self.study.read_records(records, lambda: offload(partial(fingerprint, imageOf(reference))))
        if errors := uncertaintyOf(volumes.get("Corrected")):
            self.study.uncertainty = Scan(*placedVoxels(errors, toWorld(errors)))
        self._depths: dict[Hashable, Depths] = {}

    def depths(self, settings: MeasureSettings) -> Depths | None:
        """To the settings' point, if that has been placed."""
        if (point := depthPointOf(settings)) is None:
            return None
        table = as_table(settings.densityTable.strip() or None)
        if (key := (point, repr(table))) not in self._depths:
            self._depths = {key: offload(lambda: compare_depths(self.study, np.array(point), table, self._scannedAs))}
        return self._depths[key]

    def table(
        self, settings: MeasureSettings, rois: list[Roi], depths: Depths | None = None, progress: Progress = silent
    ) -> Measurement:
        contrasts, tolerances = contrastsOf(settings, rois), settings.tolerances
        return offload(lambda: tabulate(self.study, rois, contrasts, tolerances, depths, progress))


def depthPointOf(settings: MeasureSettings) -> tuple[float, ...] | None:
    """In LPS: the first placed point of the list."""
    points = roisOf(settings["DepthPoint"], 1).values() if settings["DepthPoint"] else ()
    return next((tuple(point.grid.to_world[:3, 3].tolist()) for point in points), None)


def contrastChoices(rois: list[Roi]) -> list[str]:
    return list(dict.fromkeys([*(roi.tissue for roi in rois if roi.tissue), *distinct(roi.name for roi in rois)]))


def contrastsOf(settings: MeasureSettings, rois: list[Roi]) -> list[tuple[str, str]]:
    """With no background, the foreground is set against each other tissue. A choice that is gone counts as none."""
    foreground, background = (name if name in contrastChoices(rois) else "" for name in settings.contrast)
    others = dict.fromkeys(roi.tissue or roi.name for roi in rois if foreground not in (roi.name, roi.tissue))
    return [(foreground, other) for other in ([background] if background else others)] if foreground else []


def scanOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Scan:
    image = worldImage(volume)
    try:
        return offload(lambda: Scan.of(image))
    except CBCTError as error:
        raise CBCTError(f"Cannot measure '{volume.GetName()}'. {error}") from error
