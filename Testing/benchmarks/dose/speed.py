"""What one more fraction costs: a 512x512x93 CBCT, 30 structures, and two modulated arcs of 178 control points."""

from copy import deepcopy
from datetime import date

import numpy as np

from benchmarks.cases import scan, truth
from benchmarks.dose import distances
from benchmarks.timing import PROGRAM, cost
from cbct_correction.dose.sample.arc_plan import arc_plan
from cbct_correction.dose.sample.export_writing import ExportWriter
from cbct_correction.image.body import body_of
from cbct_correction.image.grid import VoxelGrid
from cbct_correction.image.scan import Scan
from cbct_correction.image.structure import Structure
from cbct_correction.io.dicom.attributes import dataset
from support.bodies import rigid

_RADIUS_MM, _CONTROL_POINTS, _ORGANS = 45.0, 178, 28


def costs(folder):
    """Seconds on the clock, seconds of CPU and peak GB of each run of the command."""
    export = written_export(folder / "export")
    command = [*PROGRAM, "dose", str(export.folder), str(folder / "results")]
    for day, name in enumerate(("first fraction", "one more fraction"), 1):
        add_scan(export, day)
        yield name, *cost(command)
    yield "nothing new", *cost(command)


def written_export(folder):
    ct, rng = truth(512, 93), np.random.default_rng(0)
    grid, body = VoxelGrid.of(ct), body_of(Scan.of(ct))
    structures = [
        Structure.from_mask("Body", body, grid, kind="body"),
        Structure.from_mask("PTV", distances(grid, np.zeros(3)) < _RADIUS_MM, grid, kind="target"),
    ]
    for number in range(_ORGANS):
        mask = distances(grid, rng.uniform(-1, 1, 3) * (100, 60, 50)) < rng.uniform(10, 40)
        structures.append(Structure.from_mask(f"Organ {number}", mask, grid, kind="organ"))
    export = ExportWriter(folder, ct, structures, _modulated(arc_plan((0, 0, 0), _RADIUS_MM), rng))
    return export


def add_scan(export, day):
    """The couch has corrected a set-up error of a few millimetres and a degree."""
    image, match = scan(512, 93), rigid((1, -1, day), (3, 2 * day, -4))
    export.add_scan(
        VoxelGrid.of(image).moved(match).image(np.asarray(Scan.of(image).hu, np.int16)), date(2024, 1, day), match
    )


def _modulated(plan, rng):
    for beam in plan.BeamSequence:
        first, sense = beam.ControlPointSequence[0], 1 if beam.BeamNumber == 1 else -1
        leaves, points = first.BeamLimitingDevicePositionSequence[-1], [first]
        for share in np.linspace(0, 1, _CONTROL_POINTS)[1:]:
            moved = deepcopy(leaves)
            moved.LeafJawPositions = (
                (leaves.LeafJawPositions * rng.uniform(0.4, 1, len(leaves.LeafJawPositions))).round(1).tolist()
            )
            gantry = round((first.GantryAngle + sense * 358 * share) % 360, 1)
            points.append(
                dataset(
                    CumulativeMetersetWeight=round(share, 5),
                    GantryAngle=gantry,
                    BeamLimitingDevicePositionSequence=[moved],
                )
            )
        beam.ControlPointSequence, beam.NumberOfControlPoints = points, len(points)
    return plan
