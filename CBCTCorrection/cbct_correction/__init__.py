"""Correct radiotherapy cone-beam CT to planning-CT Hounsfield units. For research; not a medical device."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cbct_correction.errors import CBCTError, CBCTWarning
from cbct_correction.options.correction import CorrectionOptions
from cbct_correction.options.crossval import CrossvalOptions
from cbct_correction.options.measuring import MeasureOptions, Tolerances
from cbct_correction.options.simulation import SimulateOptions
from cbct_correction.options.training import TrainOptions

if TYPE_CHECKING:
    from cbct_correction.correction.guided.workflow import extend
    from cbct_correction.correction.workflow import correct
    from cbct_correction.crossval.workflow import cross_validate
    from cbct_correction.evaluation.density_table import DensityTable
    from cbct_correction.evaluation.depth import water_equivalent_depths
    from cbct_correction.evaluation.values import NotMeasurable
    from cbct_correction.evaluation.workflow import measure
    from cbct_correction.io.reading import read_volume
    from cbct_correction.models.model import load_model
    from cbct_correction.preparation.workflow import prepare
    from cbct_correction.rois.roi import Roi
    from cbct_correction.simulation.cone_beam.workflow import simulate
    from cbct_correction.training.workflow import train

__version__ = "0.2.0"
__all__ = [
    "CBCTError",
    "CBCTWarning",
    "CorrectionOptions",
    "CrossvalOptions",
    "DensityTable",
    "MeasureOptions",
    "NotMeasurable",
    "Roi",
    "SimulateOptions",
    "Tolerances",
    "TrainOptions",
    "correct",
    "cross_validate",
    "extend",
    "load_model",
    "measure",
    "prepare",
    "read_volume",
    "simulate",
    "train",
    "water_equivalent_depths",
]

# Imported on first use, so that the Slicer module and --help open without loading torch.
_HOMES = {
    "DensityTable": "evaluation.density_table",
    "water_equivalent_depths": "evaluation.depth",
    "extend": "correction.guided.workflow",
    "prepare": "preparation.workflow",
    "simulate": "simulation.cone_beam.workflow",
    "cross_validate": "crossval.workflow",
    "correct": "correction.workflow",
    "load_model": "models.model",
    "read_volume": "io.reading",
    "measure": "evaluation.workflow",
    "NotMeasurable": "evaluation.values",
    "Roi": "rois.roi",
    "train": "training.workflow",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
