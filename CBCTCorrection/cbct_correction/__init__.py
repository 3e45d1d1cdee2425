"""Correct radiotherapy cone-beam CT to planning-CT Hounsfield units. For research; not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cbct_correction.errors import CBCTError, CBCTWarning
from cbct_correction.io.record import Record
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.options.crossval import CrossvalOptions
from cbct_correction.options.dose import ActionLevels, DoseOptions
from cbct_correction.options.measuring import MeasureOptions, Tolerances
from cbct_correction.options.simulation import SimulateOptions
from cbct_correction.options.training import TrainOptions

if TYPE_CHECKING:
    from cbct_correction.correction.correcting import correct, correct_with_uncertainty, extend
    from cbct_correction.datasets.prepare.preparing import prepare
    from cbct_correction.dose.course import recalculate_dose
    from cbct_correction.evaluation.depth.density_table import DensityTable
    from cbct_correction.evaluation.depth.rays import water_equivalent_depths
    from cbct_correction.evaluation.measuring import measure
    from cbct_correction.evaluation.rois.roi import Roi
    from cbct_correction.evaluation.values import NotMeasurable
    from cbct_correction.io.reading import read_volume
    from cbct_correction.models.model import load_model
    from cbct_correction.simulation.rtk.simulating import simulate
    from cbct_correction.training.crossval.cross_validation import cross_validate
    from cbct_correction.training.paired_training import train

__version__ = "0.3.0"
__all__ = [
    "ActionLevels",
    "CBCTError",
    "CBCTWarning",
    "CorrectionOptions",
    "CrossvalOptions",
    "DensityTable",
    "DoseOptions",
    "MeasureOptions",
    "NotMeasurable",
    "Record",
    "Roi",
    "SimulateOptions",
    "Tolerances",
    "TrainOptions",
    "correct",
    "correct_with_uncertainty",
    "cross_validate",
    "extend",
    "load_model",
    "measure",
    "prepare",
    "read_volume",
    "recalculate_dose",
    "simulate",
    "train",
    "water_equivalent_depths",
]

# Imported on first use, so that the Slicer module and --help open without loading torch.
_HOMES = {
    "recalculate_dose": "dose.course",
    "DensityTable": "evaluation.depth.density_table",
    "water_equivalent_depths": "evaluation.depth.rays",
    "extend": "correction.correcting",
    "prepare": "datasets.prepare.preparing",
    "simulate": "simulation.rtk.simulating",
    "cross_validate": "training.crossval.cross_validation",
    "correct": "correction.correcting",
    "correct_with_uncertainty": "correction.correcting",
    "load_model": "models.model",
    "read_volume": "io.reading",
    "measure": "evaluation.measuring",
    "NotMeasurable": "evaluation.values",
    "Roi": "evaluation.rois.roi",
    "train": "training.paired_training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
