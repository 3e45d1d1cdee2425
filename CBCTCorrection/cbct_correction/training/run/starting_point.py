"""What a run starts from: the settings and model given, or those of the run that it resumes."""

from dataclasses import dataclass, fields
from pathlib import Path

from cbct_correction.errors import CBCTError
from cbct_correction.models.catalog import find_model
from cbct_correction.models.model import Model, load_model
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.training import TrainOptions
from cbct_correction.training import torchrun
from cbct_correction.training.loop import check_run
from cbct_correction.training.run import files
from cbct_correction.training.run.checkpoint import read_state
from cbct_correction.training.run.plan import Plan, make_plan


@dataclass(frozen=True)
class StartingPoint:
    model: Model
    path: Path


def plan_run(options: TrainOptions, start: str | Path | None, run: Path) -> tuple[Plan, StartingPoint | None]:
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
    starting_point = StartingPoint(load_model(start), find_model(start)) if start else None
    check_run(run, {"from": starting_point and starting_point.model.sha256})
    return make_plan(options, starting_point.model.card if starting_point else None, torchrun.size()), starting_point
