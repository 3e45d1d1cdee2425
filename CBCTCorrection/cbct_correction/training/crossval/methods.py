"""The methods of a study, with nothing left open."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cbct_correction.comparison.forest import regressor_class
from cbct_correction.errors import CBCTError
from cbct_correction.io.names import distinct
from cbct_correction.models.catalog import bundled_models
from cbct_correction.models.model import Model, load_model
from cbct_correction.options.crossval import RANDOM_FOREST, TISSUE_SHADING
from cbct_correction.training.crossval.request import MethodRequest
from cbct_correction.training.run.plan import make_plan

UNCORRECTED, REFERENCE = "uncorrected", "CT"
TRAINED, GIVEN = "trained", "given"


@dataclass(frozen=True)
class StudyMethod:
    name: str
    kind: str
    """`TRAINED`, `GIVEN`, `TISSUE_SHADING` or `RANDOM_FOREST`."""
    settings: dict[str, Any] = field(default_factory=dict)
    model: str = ""
    """The SHA-256 of the model that is given, or that training starts from."""
    model_name: str = ""

    def description(self) -> str:
        model = f"the model {self.model_name} (SHA-256 {self.model[:12]})"
        settings = ", ".join(f"{name} = {value}" for name, value in self.settings.items())
        return {
            TRAINED: f"{f'Fine-tuned from {model}' if self.model else 'Trained from scratch'} in each fold: {settings}",
            GIVEN: f"Not trained here: {model}",
            TISSUE_SHADING: "Shading correction from soft-tissue segmentation, with no training",
            RANDOM_FOREST: "A random forest on patch features, grown in each fold",
        }[self.kind]


def resolve_methods(requests: Sequence[MethodRequest]) -> tuple[list[StudyMethod], dict[str, Model]]:
    """Also returns their models by SHA-256. One `CBCTError` names every method that cannot be run."""
    methods, models, problems = [], dict[str, Model](), []
    for request in requests:
        try:
            methods.append(_resolved(request, models))
        except CBCTError as error:
            problems.append(f"Method {request.name!r}: {error}" if request.name else str(error))
    if problems:
        raise CBCTError(" ".join(dict.fromkeys(problems)))
    names = distinct([UNCORRECTED, REFERENCE, *(method.name for method in methods)])[2:]
    return [replace(method, name=name) for method, name in zip(methods, names, strict=True)], models


def _resolved(request: MethodRequest, models: dict[str, Model]) -> StudyMethod:
    use, choices = request.use, [TISSUE_SHADING, RANDOM_FOREST, *bundled_models()]
    if use == RANDOM_FOREST:
        regressor_class()
    if use in (TISSUE_SHADING, RANDOM_FOREST):
        return StudyMethod(request.name, str(use))
    if use and str(use) not in choices and not Path(use).expanduser().is_file():
        raise CBCTError(f"'{use}' is neither a model file nor one of {', '.join(choices)}.")
    model = load_model(source) if (source := use or request.start) else None
    identity = (models.setdefault(model.sha256, model).sha256, model.card.name) if model else ("", "")
    if use:
        return StudyMethod(request.name, GIVEN, {}, *identity)
    plan = make_plan(request.options, model)
    return StudyMethod(request.name or plan.card.name, TRAINED, plan.settings(), *identity)
