"""Treatment plans, as the data sets that planning systems export."""

import numpy as np

from cbct_correction import DoseOptions
from cbct_correction.dose.beams.fluence import fields_of
from cbct_correction.dose.beams.pencil_beam import calculate
from cbct_correction.dose.calculation import Calculation
from cbct_correction.dose.grids import values_within
from cbct_correction.evaluation.depth.density_table import DEFAULT_TABLE
from cbct_correction.image.grid import VoxelGrid, affine
from cbct_correction.image.scan import Scan
from cbct_correction.image.structure import Slab, Structure
from cbct_correction.io.dicom.attributes import dataset
from cbct_correction.io.dicom.rtplan import read_plan


def positions(**devices):
    return [
        dataset(RTBeamLimitingDeviceType=kind, LeafJawPositions=np.ravel(values).tolist())
        for kind, values in devices.items()
    ]


def beam_item(x=(-50, 50), y=(-50, 50), leaves=None, later=({},), first=None, **attributes):
    """`leaves` gives each layer's boundaries and first positions. `later` holds what each control point changes."""
    leaves = leaves or {}
    jaws = {kind: pair for kind, pair in (("ASYMX", x), ("ASYMY", y)) if pair}
    devices = [dataset(RTBeamLimitingDeviceType=kind, NumberOfLeafJawPairs=1) for kind in jaws]
    devices += [
        dataset(RTBeamLimitingDeviceType=kind, NumberOfLeafJawPairs=len(edges) - 1, LeafPositionBoundaries=list(edges))
        for kind, (edges, _) in leaves.items()
    ]
    start = {
        "NominalBeamEnergy": 6,
        "GantryAngle": 0,
        "IsocenterPosition": [0, 0, 0],
        "BeamLimitingDevicePositionSequence": positions(**jaws, **{kind: at for kind, (_, at) in leaves.items()}),
    }
    changes = [start | (first or {}), *later]
    points = [dataset(**{"CumulativeMetersetWeight": n, **change}) for n, change in enumerate(changes)]
    described = {"RadiationType": "PHOTON", "NumberOfControlPoints": len(points)} | attributes
    return dataset(BeamLimitingDeviceSequence=devices, ControlPointSequence=points, **described)


def plan_of(*items, position="HFS", fractions=1, **use):
    for number, item in enumerate(items, 1):
        item.BeamNumber = number
    uses = [dataset(**{"ReferencedBeamNumber": item.BeamNumber, "BeamMeterset": 100} | use) for item in items]
    return dataset(
        BeamSequence=list(items),
        FractionGroupSequence=[dataset(NumberOfFractionsPlanned=fractions, ReferencedBeamSequence=uses)],
        PatientSetupSequence=[dataset(PatientSetupNumber=1, PatientPosition=position)],
    )


def beam(position="HFS", **settings):
    return read_plan(plan_of(beam_item(**settings), position=position)).beams[0]


def centred_grid(shape, step_mm, centre_mm=(0, 0, 0)):
    return VoxelGrid(shape, affine(np.eye(3) * step_mm, centre_mm - (np.array(shape[::-1]) - 1) / 2 * step_mm))


def dose_in_water(one, grid):
    return calculate(fields_of([one], 10), np.ones(grid.shape, np.float32), grid)


def depth_doses(energy_mv):
    """For 100 MU at 10x10 cm and an SSD of 100 cm: the highest Gy, and the percentages of it at 10 and 20 cm."""
    grid = centred_grid((41, 60, 41), 4, (0, 120, 0))
    dose = dose_in_water(beam(first={"NominalBeamEnergy": energy_mv}), grid)
    highest = dose[20, :, 20].max()
    return highest, 100 * values_within(dose, grid, np.array([[0, 100, 0], [0, 200, 0]])) / highest


WATER_GRID = centred_grid((24, 48, 48), 5)


def water_cylinder(radius_mm=80):
    _, y, x = (np.indices(WATER_GRID.shape) - 23.5) * 5
    return Scan(np.float32(1000 * (((radius_mm - np.hypot(y, x)) / 5 + 0.5).clip(0, 1) - 1)), WATER_GRID)


def calculation_of(header, structures=(), ct=None):
    beams = read_plan(header).beams
    return Calculation(beams, ct or water_cylinder(), structures, DEFAULT_TABLE, DoseOptions(grid_mm=5))


def prism(outline, heights_mm, name="Shape", **properties):
    """`outline` gives the polygon at each height. The heights are evenly spaced."""
    half_mm = (heights_mm[1] - heights_mm[0]) / 2
    slabs = tuple(Slab(z - half_mm, z + half_mm, [np.array(outline(z), float)]) for z in heights_mm)
    return Structure(name, slabs, **properties)


def box(x, y, z=(-60, 60), **properties):
    corners = [(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]
    return prism(lambda _: corners, np.arange(z[0] + 2.5, z[1], 5), **properties)
