"""Reads the beams of a DICOM RT Plan or RT Ion Plan (PS3.3 C.8.8.14 and C.8.8.25)."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydicom import Dataset

from cbct_correction.errors import CBCTError
from cbct_correction.io.dicom.files import damage_as_error
from cbct_correction.io.dicom.objects import is_cut

_ACCESSORIES = {
    "a wedge": ("NumberOfWedges", "WedgeSequence"),
    "a block": ("NumberOfBlocks", "BlockSequence"),
    "a compensator": ("NumberOfCompensators", "CompensatorSequence"),
    "a cone or applicator": ("ApplicatorSequence",),
}
_TABLE_POSITIONS = ("TableTopVerticalPosition", "TableTopLongitudinalPosition", "TableTopLateralPosition")
_TOMOTHERAPY_GROUP = 0x300D
_MAX_CONTROL_POINTS = 20_000


@dataclass(frozen=True, eq=False)
class Collimator:
    """A pair of jaws or one layer of leaves, projected to the isocentre."""

    axis: str
    """X or Y: the direction in which it moves."""
    positions_mm: np.ndarray
    """[control point, bank, pair], with the negative bank first."""
    boundaries_mm: np.ndarray | None = None
    """Between the leaves. Jaws have none."""


@dataclass(frozen=True, eq=False)
class TreatmentBeam:
    """Angles are IEC 61217 degrees, one for each control point. They run on past 360 rather than jump."""

    name: str
    patient_position: str
    isocentre_mm: np.ndarray
    gantry: np.ndarray
    collimator: np.ndarray
    couch: np.ndarray
    pitch_and_roll: tuple[float, float]
    delivered: np.ndarray
    """The share of the beam that has been given at each control point, from 0 to 1."""
    course_mu: float
    energy_mv: float
    flattened: bool
    source_axis_mm: float
    collimators: tuple[Collimator, ...]
    course_gy: float
    """The plan's Beam Dose for all fractions, or 0."""
    dose_point: tuple[tuple[float, ...], float] | None
    """A point for which the plan states this beam's dose, and that dose in Gy for all fractions."""
    bolus: frozenset[int]
    """The ROI numbers of its boluses."""
    obstacle: str
    """Why its dose cannot be calculated, as the end of a sentence about the beam. Empty if it can."""


@dataclass(frozen=True, eq=False)
class TreatmentPlan:
    label: str
    fractions: int
    beams: tuple[TreatmentBeam, ...]
    header: Dataset = field(repr=False)


def read_plan(header: Dataset, patient_position: str = "") -> TreatmentPlan:
    """The beams that treat. `patient_position` is the planning CT's, which holds where the plan names none."""
    with damage_as_error("plan"):
        if is_cut(header):
            raise CBCTError("The DICOM plan is cut short or damaged.")
        groups = header.get("FractionGroupSequence") or []
        uses = defaultdict(list)
        for group in groups:
            for use in group.get("ReferencedBeamSequence") or []:
                uses[use.ReferencedBeamNumber].append((_fractions_of(group), use))
        described = header.get("BeamSequence") or header.get("IonBeamSequence") or []
        if uses.keys() - {item.BeamNumber for item in described}:
            raise CBCTError("The plan lacks some of the beams that its fractions call for.")
        beams = tuple(
            _beam(item, uses[item.BeamNumber], header, patient_position)
            for item in described
            if _treats(item, uses[item.BeamNumber], bool(groups))
        )
        names = Counter(beam.name for beam in beams)
        beams = tuple(
            replace(beam, name=f"{beam.name} ({number})") if names[beam.name] > 1 else beam
            for number, beam in enumerate(beams, 1)
        )
        if not beams:
            kind = "is for brachytherapy" if "ApplicationSetupSequence" in header else "has no treatment beams"
            raise CBCTError(f"The plan {kind}.")
        return TreatmentPlan(str(header.get("RTPlanLabel") or ""), sum(map(_fractions_of, groups)) or 1, beams, header)


def _fractions_of(group: Dataset) -> int:
    return int(group.get("NumberOfFractionsPlanned") or 1)


def _treats(item: Dataset, uses: list[tuple[int, Dataset]], has_groups: bool) -> bool:
    if (item.get("TreatmentDeliveryType") or "TREATMENT") not in ("TREATMENT", "CONTINUATION"):
        return False
    return not has_groups or any(use.get("BeamMeterset") != 0 for _, use in uses)


def _beam(item: Dataset, uses: list[tuple[int, Dataset]], plan: Dataset, patient_position: str) -> TreatmentBeam:
    name = str(item.get("BeamName") or item.BeamNumber)
    points = list(item.get("ControlPointSequence") or item.IonControlPointSequence)
    if len(points) > _MAX_CONTROL_POINTS:
        raise CBCTError(f"The beam {name!r} has more than {_MAX_CONTROL_POINTS} control points.")
    if len(points) != (item.get("NumberOfControlPoints") or len(points)) or len(points) < 2:
        raise CBCTError(f"The plan is cut short: the beam {name!r} lacks control points.")
    if not points[0].get("IsocenterPosition"):
        raise CBCTError(f"The beam {name!r} has no isocentre, so it cannot be placed in the patient.")
    course_mu, course_gy = (
        sum(count * float(use.get(keyword) or 0) for count, use in uses) for keyword in ("BeamMeterset", "BeamDose")
    )
    obstacle = next(_obstacles(item, points, course_mu), "")
    setups = {setup.get("PatientSetupNumber"): setup for setup in plan.get("PatientSetupSequence") or []}
    setup = setups.get(item.get("ReferencedPatientSetupNumber"), next(iter(setups.values()), Dataset()))
    pitch, roll = (float(points[0].get(keyword) or 0) for keyword in ("TableTopPitchAngle", "TableTopRollAngle"))
    couch = _numbers(points, "PatientSupportAngle") + _numbers(points, "TableTopEccentricAngle")
    modes = item.get("PrimaryFluenceModeSequence") or []
    return TreatmentBeam(
        name=name,
        patient_position=str(setup.get("PatientPosition") or patient_position),
        isocentre_mm=np.asarray_chkfinite(points[0].IsocenterPosition, float).reshape(3),
        gantry=_gantry(points),
        collimator=np.unwrap(_numbers(points, "BeamLimitingDeviceAngle"), period=360),
        couch=np.unwrap(couch, period=360),
        pitch_and_roll=(pitch, roll),
        delivered=_delivered(points, name),
        course_mu=course_mu,
        energy_mv=float(points[0].get("NominalBeamEnergy") or 0),
        flattened=not any("FFF" in str(mode.get("FluenceModeID")).upper() for mode in modes),
        source_axis_mm=float(item.get("SourceAxisDistance") or 1000),
        collimators=() if obstacle else _collimators(item, points, name),
        course_gy=course_gy,
        dose_point=_dose_point(uses, points[-1], plan, course_gy),
        bolus=frozenset(int(bolus.ReferencedROINumber) for bolus in item.get("ReferencedBolusSequence") or []),
        obstacle=obstacle,
    )


def _obstacles(item: Dataset, points: list[Dataset], course_mu: float) -> Iterator[str]:
    if (radiation := str(item.get("RadiationType") or "PHOTON")) != "PHOTON":
        yield f"uses {radiation.lower()}s"
    for accessory, keywords in _ACCESSORIES.items():
        if any(item.get(keyword) for keyword in keywords):
            yield f"has {accessory}"
    if any(tag.group == _TOMOTHERAPY_GROUP for point in points for tag, _ in point.items()):
        yield "is a tomotherapy beam"
    if any(np.ptp(_numbers(points, key), axis=0).max() > 0.1 for key in ("IsocenterPosition", *_TABLE_POSITIONS)):
        yield "moves the couch while it is on"
    if _numbers(points, "GantryPitchAngle").any():
        yield "tilts the gantry"
    if not item.get("BeamLimitingDeviceSequence"):
        yield "describes its jaws and leaves only in the enhanced form, or not at all"
    if not course_mu > 0 or (item.get("PrimaryDosimeterUnit") or "MU") != "MU":
        yield "has no monitor units"


def _carried(points: list[Dataset], keyword: str, start: Any) -> list[Any]:
    """A control point gives only what has changed."""
    values = [start]
    for point in points:
        values.append(values[-1] if point.get(keyword) in (None, "") else point.get(keyword))
    return values[1:]


def _numbers(points: list[Dataset], keyword: str) -> np.ndarray:
    return np.asarray_chkfinite(_carried(points, keyword, 0), float)


def _gantry(points: list[Dataset]) -> np.ndarray:
    angles = _numbers(points, "GantryAngle")
    senses = np.array([{"CW": 1, "CC": -1}.get(way, 0) for way in _carried(points, "GantryRotationDirection", "")[:-1]])
    shortest, as_told = (np.diff(angles) + 180) % 360 - 180, senses * (senses * np.diff(angles) % 360)
    if len(points) == 2:  # An arc that ends where it starts is a full turn (C.8.8.14.8).
        as_told = np.where(as_told == 0, 360 * senses, as_told)
    # Within a modulated arc, a step of less than a degree the wrong way is rounding, not a turn.
    steps = np.where((senses == 0) | ((abs(shortest) < 1) & (len(points) > 2)), shortest, as_told)
    return angles[0] + np.concatenate([[0], np.cumsum(steps)])


def _delivered(points: list[Dataset], name: str) -> np.ndarray:
    weights = _numbers(points, "CumulativeMetersetWeight")
    if len(points) == 2 and not weights.any():  # A static beam need not give them.
        return np.array([0.0, 1.0])
    if not weights[-1] > 0 or (np.diff(weights) < -1e-6 * weights[-1]).any():
        raise CBCTError(f"The meterset weights of the beam {name!r} do not rise from its first control point.")
    return weights / weights[-1]


def _collimators(item: Dataset, points: list[Dataset], name: str) -> tuple[Collimator, ...]:
    devices = _by_device([(device, int(device.NumberOfLeafJawPairs)) for device in item.BeamLimitingDeviceSequence])
    now: dict[tuple[str, int, int], np.ndarray] = {}
    history = []
    for point in points:
        moved = point.get("BeamLimitingDevicePositionSequence") or []
        for key, device in _by_device([(one, len(one.LeafJawPositions) // 2) for one in moved]).items():
            now[key] = np.asarray_chkfinite(device.LeafJawPositions, float).reshape(2, -1)
        if now.keys() != devices.keys():
            raise CBCTError(f"The jaw and leaf positions of the beam {name!r} do not match its collimators.")
        history.append(dict(now))
    found = []
    for key, device in devices.items():
        kind, pairs, _ = key
        boundaries = None
        if kind.startswith("MLC"):
            boundaries = np.asarray_chkfinite(device.get("LeafPositionBoundaries") or [], float)
            if len(boundaries) != pairs + 1 or (np.diff(boundaries) <= 0).any():
                raise CBCTError(f"The leaf boundaries of the beam {name!r} are missing or out of order.")
        axis = "X" if "X" in kind else "Y"
        found.append(Collimator(axis, np.array([positions[key] for positions in history]), boundaries))
    return tuple(found)


def _by_device(items: list[tuple[Dataset, int]]) -> dict[tuple[str, int, int], Dataset]:
    """Two layers of leaves can share a type. Their numbers of pairs, or else their order, tell them apart."""
    seen: Counter[tuple[str, int]] = Counter()
    found = {}
    for item, pairs in items:
        key = (str(item.RTBeamLimitingDeviceType).removeprefix("ASYM"), pairs)
        found[(*key, seen[key])] = item
        seen[key] += 1
    return found


def _dose_point(
    uses: list[tuple[int, Dataset]], last: Dataset, plan: Dataset, course_gy: float
) -> tuple[tuple[float, ...], float] | None:
    if not course_gy > 0:
        return None
    if point := uses[0][1].get("BeamDoseSpecificationPoint"):
        return tuple(map(float, point)), course_gy
    places = {
        entry.DoseReferenceNumber: entry.get("DoseReferencePointCoordinates")
        for entry in plan.get("DoseReferenceSequence") or []
    }
    for entry in last.get("ReferencedDoseReferenceSequence") or []:
        point, share = places.get(entry.ReferencedDoseReferenceNumber), entry.get("CumulativeDoseReferenceCoefficient")
        if point and share:
            return tuple(map(float, point)), course_gy * float(share)
    return None
