"""What a run starts from: the settings and model given, or those of the run that it resumes."""

from dataclasses import dataclass, fields
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.models.catalog import find_model
from cbct_correction.models.model import Model, load_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.training import TrainOptions
from cbct_correction.training import files, team
from cbct_correction.training.checkpoint import read_state
from cbct_correction.training.loop import check_run
from cbct_correction.training.plan import Plan, make_plan


@dataclass(frozen=True)
class Origin:
    model: Model
    path: Path


def plan_run(options: TrainOptions, start: str | Path | None, run: Path) -> tuple[Plan, Origin | None]:
    check_run(run, {name: value for name, value in options.given().items() if name != "device"})
    if (run / files.CHECKPOINT).is_file():
        earlier = read_state(run / files.CHECKPOINT)["settings"]
        if "network" not in earlier:
            raise CBCTError(f"{run} holds a run of pretrain. Choose another folder.")
        if earlier["from"] and options.network and not start:
            raise CBCTError(f"{run} holds a fine-tuning, and network asks for a new one. Choose another folder.")
        options = TrainOptions(**{entry.name: earlier.get(entry.name) for entry in fields(TrainOptions)})
        if earlier["from"] and not start:
            start = run / files.START if (run / files.START).is_file() else DEFAULT_MODEL
    elif not (start or options.network):
        start = DEFAULT_MODEL
    origin = Origin(load_model(start), find_model(start)) if start else None
    check_run(run, {"from": origin and origin.model.sha256})
    return make_plan(options, origin.model.card if origin else None, team.size()), origin
