"""The methods of a study, with nothing left open."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cbct_correction.comparison.forest import regressor_class
from cbct_correction.errors import CBCTError
from cbct_correction.io.names import distinct
from cbct_correction.models.catalog import bundled_models, find_model
from cbct_correction.models.model import load_model
from cbct_correction.options.crossval import RANDOM_FOREST, TISSUE_SHADING
from cbct_correction.training.crossval.request import MethodRequest
from cbct_correction.training.run.plan import make_plan

UNCORRECTED, REFERENCE = "uncorrected", "CT"
TRAINED, GIVEN = "trained", "given"


@dataclass(frozen=True)
class Method:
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


def settle(requested_methods: Sequence[MethodRequest]) -> tuple[list[Method], dict[str, Path]]:
    """Also returns the models' files by their SHA-256. One `CBCTError` names every method that cannot be run."""
    methods, paths, problems = [], {}, []
    for requested in requested_methods:
        try:
            methods.append(method := _settled(requested))
            if method.model:
                paths[method.model] = find_model(requested.use or requested.start or "")
        except CBCTError as error:
            problems.append(f"Method {requested.name!r}: {error}" if requested.name else str(error))
    if problems:
        raise CBCTError(" ".join(dict.fromkeys(problems)))
    names = distinct([UNCORRECTED, REFERENCE, *(method.name for method in methods)])[2:]
    return [replace(method, name=name) for method, name in zip(methods, names, strict=True)], paths


def _settled(requested: MethodRequest) -> Method:
    if requested.use == RANDOM_FOREST:
        regressor_class()
    if requested.use in (TISSUE_SHADING, RANDOM_FOREST):
        return Method(requested.name, str(requested.use))
    if (
        requested.use
        and str(requested.use) not in (bundled := bundled_models())
        and not Path(requested.use).expanduser().is_file()
    ):
        choices = ", ".join([TISSUE_SHADING, RANDOM_FOREST, *bundled])
        raise CBCTError(f"'{requested.use}' is neither a model file nor one of {choices}.")
    model = load_model(source) if (source := requested.use or requested.start) else None
    identity = (model.sha256, model.card.name) if model else ("", "")
    if requested.use:
        return Method(requested.name, GIVEN, {}, *identity)
    plan = make_plan(requested.options, model.card if model else None)
    return Method(requested.name or plan.card().name, TRAINED, plan.settings(), *identity)
