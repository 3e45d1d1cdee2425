"""A plan of two conformal arcs around a spherical target."""

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset

from cbct_correction.io.dicom.attributes import dataset

_LEAF_EDGES_MM = np.arange(-100, 101, 5)
_PENUMBRA_MM = 7.0
_MU_PER_GY = 140.0


def arc_plan(isocentre_mm: Sequence[float], radius_mm: float, fractions: int = 25, fraction_gy: float = 2.0) -> Dataset:
    """Its beams and fractions, without a patient or an identity. It prescribes to the isocentre."""
    reach_mm = radius_mm + _PENUMBRA_MM
    middles = (_LEAF_EDGES_MM[:-1] + _LEAF_EDGES_MM[1:]) / 2
    open_mm = np.sqrt((reach_mm**2 - middles**2).clip(min=0)).round(1)
    openings = {"ASYMX": [-reach_mm, reach_mm], "ASYMY": [-reach_mm, reach_mm], "MLCX": [*-open_mm, *open_mm]}
    point = [round(float(mm), 2) for mm in isocentre_mm]
    arcs = [_arc(1, (181, 179), "CW", 30, point, openings), _arc(2, (179, 181), "CC", 330, point, openings)]
    gy = fraction_gy / len(arcs)
    uses = [
        dataset(
            ReferencedBeamNumber=arc.BeamNumber,
            BeamDose=gy,
            BeamMeterset=gy * _MU_PER_GY,
            BeamDoseSpecificationPoint=point,
        )
        for arc in arcs
    ]
    group = dataset(
        FractionGroupNumber=1,
        NumberOfFractionsPlanned=fractions,
        NumberOfBeams=len(arcs),
        NumberOfBrachyApplicationSetups=0,
        ReferencedBeamSequence=uses,
    )
    return dataset(RTPlanLabel="Two arcs", RTPlanGeometry="PATIENT", BeamSequence=arcs, FractionGroupSequence=[group])


def _arc(
    number: int,
    gantry: tuple[int, int],
    direction: str,
    collimator: int,
    isocentre_mm: list[float],
    openings: dict[str, list[float]],
) -> Dataset:
    devices = [
        dataset(RTBeamLimitingDeviceType=kind, NumberOfLeafJawPairs=len(mm) // 2) for kind, mm in openings.items()
    ]
    devices[-1].LeafPositionBoundaries = _LEAF_EDGES_MM.tolist()
    first = dataset(
        ControlPointIndex=0,
        CumulativeMetersetWeight=0,
        NominalBeamEnergy=6,
        GantryAngle=gantry[0],
        GantryRotationDirection=direction,
        BeamLimitingDeviceAngle=collimator,
        PatientSupportAngle=0,
        IsocenterPosition=isocentre_mm,
        BeamLimitingDevicePositionSequence=[
            dataset(RTBeamLimitingDeviceType=kind, LeafJawPositions=list(map(float, mm)))
            for kind, mm in openings.items()
        ],
    )
    return dataset(
        BeamNumber=number,
        BeamName=f"Arc {number}",
        BeamType="DYNAMIC",
        RadiationType="PHOTON",
        SourceAxisDistance=1000,
        BeamLimitingDeviceSequence=devices,
        FinalCumulativeMetersetWeight=1,
        NumberOfControlPoints=2,
        ControlPointSequence=[first, dataset(ControlPointIndex=1, CumulativeMetersetWeight=1, GantryAngle=gantry[1])],
    )
