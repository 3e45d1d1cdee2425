"""What the user asks for, in flags and in a TOML file. Standard library only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cbct_correction.errors import CBCTError
from cbct_correction.io.settings import read_toml
from cbct_correction.options import DEFAULT_MODEL
from cbct_correction.options.crossval import RANDOM_FOREST, TISSUE_SHADING, CrossvalOptions
from cbct_correction.options.training import TrainOptions
from cbct_correction.training.run.settings_file import model_named, parse_settings

_METHODS, _USE = "methods", "use"


@dataclass(frozen=True)
class MethodRequest:
    """A method to `use` as it is, or else one to train. One with no name is named after its network."""

    name: str
    use: str | Path | None = None
    options: TrainOptions = TrainOptions()  # noqa: RUF009
    start: str | Path | None = None


@dataclass(frozen=True)
class StudyRequest:
    methods: list[MethodRequest]
    shared: TrainOptions
    folding: CrossvalOptions
    names_methods: bool
    """False if it leaves them and their settings to the defaults, or to the run being resumed."""


def make_request(
    options: TrainOptions,
    start: str | Path | None,
    config: str | Path | None,
    folding: CrossvalOptions,
    compare: Sequence[str | Path] = (),
) -> StudyRequest:
    """Flags override a method's own settings, and those override the ones above the first table."""
    shared, requests, given_start = MethodRequest(""), list[MethodRequest](), start
    if config:
        table = read_toml(config := Path(config).expanduser())
        try:
            shared, filed, requests = _parse(table, config.parent)
        except CBCTError as error:
            raise CBCTError(f"In '{config}': {error}") from error
        folding = folding if folding.split or folding.folds else replace(filed, fold=folding.fold)
    if requests and (start or options.network):
        raise CBCTError(f"'{config}' names its methods, so network and from belong in their tables.")
    if not requests:
        start = start or shared.start or (None if options.network or shared.options.network else DEFAULT_MODEL)
        requests = [*([_as_it_is(start)] if start else []), replace(shared, start=start)]
    requests = [replace(one, options=replace(one.options, **options.given())) for one in requests]
    used = {str(one.use) for one in requests}
    extra = [_as_it_is(name) for name in dict.fromkeys(compare) if str(name) not in used]
    asked = bool(config or given_start or compare or options.given().keys() - {"device"})
    return StudyRequest([*extra, *requests], replace(shared.options, **options.given()), folding, asked)


def _as_it_is(name_or_file: str | Path) -> MethodRequest:
    """Every run's model has the same file name, so that is named after its folder."""
    path = Path(name_or_file)
    return MethodRequest((path.absolute().parent.name if path.stem == "model" else path.stem) or "model", name_or_file)


def _parse(table: dict[str, Any], folder: Path) -> tuple[MethodRequest, CrossvalOptions, list[MethodRequest]]:
    options, start, rest = parse_settings(table, folder, ("split", "folds", _METHODS))
    if rest.get(_METHODS) == {}:
        raise CBCTError(f"[{_METHODS}] names no method. Give each a heading, such as [{_METHODS}.small].")
    methods, shared, requests, problems = rest.pop(_METHODS, {}), MethodRequest("", None, options, start), [], []
    if not isinstance(methods, dict) or not all(isinstance(own, dict) for own in methods.values()):
        raise CBCTError(f"Each method needs a heading with its name, such as [{_METHODS}.small].")
    for name, own in methods.items():
        try:
            requests.append(_method_request(" ".join(name.split()), own, shared, folder))
        except CBCTError as error:
            problems.append(f"Method {name!r}: {error}")
    if problems:
        raise CBCTError(" ".join(problems))
    return shared, CrossvalOptions(**rest), requests


def _method_request(name: str, table: dict[str, Any], shared: MethodRequest, folder: Path) -> MethodRequest:
    if inner := [key for key, value in table.items() if isinstance(value, dict)]:
        raise CBCTError(f'Write a name with a full stop in quotes: [{_METHODS}."{name}.{inner[0]}"].')
    options, start, rest = parse_settings(table, folder, (_USE, "split", "folds"))
    if misplaced := [key for key in (*rest, *options.given()) if key in ("split", "folds", "device")]:
        raise CBCTError(f"{misplaced[0]} is for all methods: write it above the first table.")
    if not name:
        raise CBCTError("It needs a name.")
    if _USE in rest:
        if start or options.given():
            raise CBCTError(f"{_USE} takes a method as it is, with no other setting. To fine-tune a model, write from.")
        use = rest[_USE]
        return MethodRequest(name, use if use in (TISSUE_SHADING, RANDOM_FOREST) else model_named(_USE, use, folder))
    if start or options.network:
        shared = MethodRequest(name, None, replace(shared.options, network=None), start)
    elif not (shared.start or shared.options.network):
        raise CBCTError(f"It needs a network to train, a model to fine-tune from, or a method to {_USE}.")
    return MethodRequest(name, None, replace(shared.options, **options.given()), shared.start)
