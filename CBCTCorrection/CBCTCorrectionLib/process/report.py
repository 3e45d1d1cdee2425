"""The HTML report of the Measure panel, as a job."""

import json
from pathlib import Path
from typing import Any

from cbct_correction.io.writing import check_document, write_volume
from cbct_correction.rois.template import write_template
from CBCTCorrectionLib.process.job import Job
from CBCTCorrectionLib.requirements import REPORT_REQUIREMENTS
from CBCTCorrectionLib.scene.measure_outputs import lineOf
from CBCTCorrectionLib.scene.measure_settings import MeasureSettings
from CBCTCorrectionLib.scene.measuring import LiveRois, contrastsOf
from CBCTCorrectionLib.scene.world import worldImage


class ReportJob(Job[Path]):
    requirements = REPORT_REQUIREMENTS

    def __init__(self, settings: MeasureSettings, path: Path) -> None:
        super().__init__(list(settings.volumes.values()))
        self._settings, self._path = settings, path.absolute()

    def prepare(self, folder: Path) -> list[str]:
        check_document(self._path, ".html", [])
        settings = self._settings
        images, flags = (
            [],
            [f"--report={self._path}", *settings.options.as_arguments(), *settings.tolerances.as_arguments()],
        )
        for role, volume in settings.volumes.items():
            write_volume(worldImage(volume), path := folder / f"{role}.nrrd")
            if role == "Reference":
                flags.append(f"--reference={path}")
            else:
                images.append(str(path))
                flags.append(f"--name={volume.GetName()}")
        if rois := [roi for _node, _key, roi in LiveRois().of(settings)]:
            write_template(rois, path := folder / "rois.json")
            flags.append(f"--rois={path}")
        if (ends := lineOf(settings)) is not None:
            line = {"type": "Line", "controlPoints": [{"position": end} for end in ends.tolist()]}
            (path := folder / "line.mrk.json").write_text(json.dumps({"markups": [line]}), encoding="utf-8")
            flags.append(f"--rois={path}")
        # The space keeps a name that starts with a dash from passing for an option.
        flags += [word for pair in contrastsOf(settings, rois) for word in ("--cnr", f" {pair[0]}", f" {pair[1]}")]
        return ["measure", *images, *flags]

    def collect(self, result: dict[str, Any]) -> Path:
        return self._path
