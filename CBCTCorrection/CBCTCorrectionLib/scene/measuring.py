"""Measures what the settings name, and redoes only what a change touches."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from cbct_correction import CBCTError
from cbct_correction.evaluation.depth.comparison import Depths, compare_depths
from cbct_correction.evaluation.depth.rays import as_table
from cbct_correction.evaluation.rois.reading import Frames, read_rois
from cbct_correction.evaluation.rois.roi import Roi
from cbct_correction.evaluation.rois.statistics import RoiStatistics
from cbct_correction.evaluation.study import Study
from cbct_correction.evaluation.table import Measurement
from cbct_correction.evaluation.tabulate import tabulate
from cbct_correction.image.scan import Scan
from cbct_correction.io.names import distinct
from CBCTCorrectionLib.scene.alignment import applyStoredRegistration
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.dicom import frameOf, openDatabase, patientPositionOf, patientsDiffer, seriesOf
from CBCTCorrectionLib.scene.guides import fingerprintOf, guideOf
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.rois import addRois, roisOf
from CBCTCorrectionLib.scene.volumes import gridOf
from CBCTCorrectionLib.scene.world import lpsToWorld, worldImage


def fingerprint(settings: MeasureSettings) -> Hashable:
    """Changes whenever the volumes would have to be compared again."""
    return settings.options, settings.samePatient, *((role, stateOf(one)) for role, one in settings.volumes.items())


def stateOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Hashable:
    """Changes when the volume is edited or moved."""
    voxels, above = volume.GetImageData(), volume.GetParentTransformNode()
    placed = above and (above.GetID(), above.GetTransformToWorldMTime())
    return volume.GetID(), voxels and voxels.GetMTime(), gridOf(volume), placed


def checkPatient(settings: MeasureSettings, database: Any) -> None:
    """Two patients can be alike enough to pass for aligned."""
    if patientsDiffer(database, settings.volumes.values()) and not settings.samePatient:
        raise CBCTError("The volumes have different patient IDs. If that is meant, tick Same patient in the options.")


def pairUp(settings: MeasureSettings, database: Any) -> None:
    """What DICOM says about the volumes, which comes before any comparison."""
    checkPatient(settings, database)
    if settings["CBCT"] and settings["Reference"]:
        applyStoredRegistration(settings["CBCT"], settings["Reference"], database)


def addToRois(settings: MeasureSettings, rois: list[Roi], name: str = "ROIs") -> list[slicer.vtkMRMLNode]:
    nodes = addRois(settings.node.GetScene(), rois, name)
    settings.roiNodes = [*settings.roiNodes, *nodes]
    return nodes


def loadRois(settings: MeasureSettings, nameOrFile: str | Path, database: Any) -> None:
    """Any file that the command's --rois takes. Structures follow the volume that they were drawn on."""
    if (cbct := settings["CBCT"]) is None:
        raise CBCTError("Choose the CBCT first.")
    reference = settings["Reference"]
    toWorld, referenceToWorld = lpsToWorld(cbct), lpsToWorld(reference or cbct)
    toScan = np.linalg.inv(toWorld)
    uids = frameOf(database, cbct), frameOf(database, reference)
    frames = Frames(*uids, onto_scan=toScan @ referenceToWorld, scan_series=seriesOf(database, cbct))
    scan, sizeMm = _scanOf(cbct), settings.options.roi_size_mm
    found = offload(lambda: read_rois(nameOrFile, scan.moved(toScan), sizeMm, frames))
    # On one grid, or Slicer would save the segmentation at the finest spacing over the widest extent.
    addToRois(settings, [roi.moved(toWorld).sampled(scan.grid) for roi in found.rois], Path(nameOrFile).stem)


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


class Session:
    """The chosen volumes, compared once. It is out of date when their `fingerprint` changes."""

    def __init__(self, settings: MeasureSettings) -> None:
        volumes = settings.volumes
        if "CBCT" not in volumes:
            raise CBCTError("Choose the CBCT.")
        self.roles = list(volumes)
        reference = volumes.pop("Reference", None)
        names = distinct(volume.GetName() for volume in volumes.values())
        database, options = openDatabase(), settings.options
        self._scannedAs = patientPositionOf(database, volumes["CBCT"])
        guides = [guideOf(database, volume) for volume in volumes.values()]
        scans = {name: _scanOf(volume) for name, volume in zip(names, volumes.values(), strict=True)}
        referenceScan = _scanOf(reference) if reference else None
        self.study = offload(lambda: Study(scans, referenceScan, options=options))
        self.study.mark_guided(guides, lambda: fingerprintOf(reference))
        self._statistics: dict[Roi, list[RoiStatistics]] = {}
        self._depths: dict[Hashable, Depths] = {}

    def depths(self, settings: MeasureSettings) -> Depths | None:
        """To the settings' point, if that has been placed."""
        if (point := depthPointOf(settings)) is None:
            return None
        table = as_table(settings.densityTable.strip() or None)
        if (key := (point, repr(table))) not in self._depths:
            self._depths = {key: offload(lambda: compare_depths(self.study, np.array(point), table, self._scannedAs))}
        return self._depths[key]

    def table(self, settings: MeasureSettings, rois: list[Roi], depths: Depths | None = None) -> Measurement:
        contrasts, tolerances = contrastsOf(settings, rois), settings.tolerances

        def work() -> Measurement:
            self._statistics = {roi: self._statistics.get(roi) or self.study.statistics(roi) for roi in rois}
            return tabulate(self.study, self._statistics, contrasts, tolerances, depths)

        return offload(work)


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


def _scanOf(volume: slicer.vtkMRMLScalarVolumeNode) -> Scan:
    image = worldImage(volume)
    try:
        return offload(lambda: Scan.of(image))
    except CBCTError as error:
        raise CBCTError(f"Cannot measure '{volume.GetName()}'. {error}") from error
