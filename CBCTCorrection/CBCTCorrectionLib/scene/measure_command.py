"""Writes what the Measure panel has chosen as the files and arguments of the `measure` command."""

import json
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import slicer

from cbct_correction import Record
from cbct_correction.evaluation.report.layout import ReportHeader
from cbct_correction.evaluation.rois.template import write_template
from cbct_correction.io.checksums import fingerprint
from cbct_correction.options.measuring import PATIENT_POSITIONS
from CBCTCorrectionLib.scene.background import offload
from CBCTCorrectionLib.scene.dicom import patientIdOf, tagOf
from CBCTCorrectionLib.scene.geometry import matrixOf, toWorld
from CBCTCorrectionLib.scene.measure_outputs import lineOf
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import LiveRois, contrastsOf, depthPointOf, pairUp
from CBCTCorrectionLib.scene.results import worldImage
from CBCTCorrectionLib.scene.review import uncertaintyOf
from CBCTCorrectionLib.scene.volumes import imageOf, writeImage


def volumeArguments(volumes: dict[str, slicer.vtkMRMLScalarVolumeNode], folder: Path) -> list[str]:
    """The command for `volumes`, which are written as they lie in the world and named for their roles."""
    paths, ct = {role: folder / f"{role}.nrrd" for role in volumes}, volumes.get("Reference")
    for role, volume in volumes.items():
        record = Record.of(image := worldImage(volume))
        # Under a warp, the command is given a resampled copy of the CT, which has another fingerprint.
        if (
            record
            and ct
            and matrixOf(toWorld(ct)) is None
            and record.guide == offload(partial(fingerprint, imageOf(ct)))
        ):
            replace(record, guide=offload(partial(fingerprint, worldImage(ct)))).store_on(image)
        writeImage(image, paths[role])
    reference = [f"--reference={paths.pop('Reference')}"] if ct else []
    return ["measure", *map(str, paths.values()), *reference]


def reportArguments(settings: MeasureSettings, folder: Path) -> list[str]:
    """The command for all that the panel measures. It lacks only the report's own path."""
    pairUp(settings)
    rois = [roi for _node, _key, roi in LiveRois().of(settings)]
    flags = [*_depthFlags(settings), *settings.options.as_arguments(), *settings.tolerances.as_arguments()]
    if rois:
        write_template(rois, path := folder / "rois.json")
        flags.append(f"--rois={path}")
    if (ends := lineOf(settings)) is not None:
        line = {"type": "Line", "controlPoints": [{"position": end} for end in ends.tolist()]}
        flags.append(f"--rois={_writeJson({'markups': [line]}, folder / 'line.mrk.json')}")
    if errors := uncertaintyOf(settings["Corrected"]):
        flags.append(f"--uncertainty={writeImage(imageOf(errors, toWorld(errors)), folder / 'uncertainty.nrrd')}")
    # The space keeps a name that starts with a dash from passing for an option.
    flags += [word for pair in contrastsOf(settings, rois) for word in ("--cnr", f" {pair[0]}", f" {pair[1]}")]
    return [*volumeArguments(settings.volumes, folder), *flags, *_identityFlags(settings, folder)]


def _depthFlags(settings: MeasureSettings) -> list[str]:
    """They go before the options, so that a position chosen there overrules the DICOM's."""
    if (point := depthPointOf(settings)) is None:
        return []
    flags = ["--depth-point", *(f"{mm:.6f}" for mm in point)]
    if table := settings.densityTable.strip():
        flags.append(f"--density-table={Path(table).expanduser().absolute()}")
    if (position := tagOf(settings["CBCT"], "PatientPosition")) in PATIENT_POSITIONS:
        flags.append(f"--patient-position={position}")
    return flags


def _identityFlags(settings: MeasureSettings, folder: Path) -> list[str]:
    """The patient's ID goes in a file, since other users can read a command line."""
    scan, ct, anonymous = settings["CBCT"], settings["Reference"], settings.anonymous

    def tag(keyword: str) -> str:
        return patientIdOf(scan) if keyword == "PatientID" else tagOf(scan, keyword)

    header = asdict(ReportHeader.of(tag, ct.GetName() if ct else "", anonymous))
    del header["anonymous"]
    names = [f"--name={volume.GetName()}" for role, volume in settings.volumes.items() if role != "Reference"]
    return [f"--header={_writeJson(header, folder / 'header.json')}", *(["--anonymous"] if anonymous else names)]


def _writeJson(content: object, path: Path) -> Path:
    path.write_text(json.dumps(content), encoding="utf-8")
    return path
