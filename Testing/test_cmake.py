"""Slicer's build ships only the files that CMake lists, and describes the extension from CMake's variables."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
MODULE = ROOT / "CBCTCorrection"


def shipped_files() -> set[str]:
    paths = (path.relative_to(MODULE) for path in MODULE.rglob("*") if path.is_file())
    return {
        path.as_posix()
        for path in paths
        if path.name != "CMakeLists.txt" and not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


def cmake_variables(folder: Path) -> dict[str, str]:
    text = (folder / "CMakeLists.txt").read_text()
    return {name: value.strip().strip('"') for name, value in re.findall(r"^set\((\w+)\s(.*?)\)$", text, re.M | re.S)}


@pytest.mark.parametrize(
    ("variable", "is_script"), [("MODULE_PYTHON_SCRIPTS", True), ("MODULE_PYTHON_RESOURCES", False)]
)
def test_cmake_lists_every_shipped_file_once(variable: str, is_script: bool) -> None:
    listed = cmake_variables(MODULE)[variable].split()
    expected = {name for name in shipped_files() if name.endswith(".py") == is_script}
    problems = {
        "add to": expected - set(listed),
        "remove from": set(listed) - expected,
        "list only once in": {name for name in listed if listed.count(name) > 1},
    }
    advice = [
        f"In CBCTCorrection/CMakeLists.txt, {action} {variable}:" + "".join(f"\n  {name}" for name in sorted(names))
        for action, names in problems.items()
        if names
    ]
    if advice:
        pytest.fail("\n".join(advice), pytrace=False)


def test_the_description_file_agrees_with_cmake() -> None:
    lines = (ROOT / "CBCTCorrection.s4ext").read_text().splitlines()
    described = dict(line.partition(" ")[::2] for line in lines if line and not line.startswith("#"))
    variables = cmake_variables(ROOT)
    for key in (
        "homepage",
        "category",
        "contributors",
        "description",
        "iconurl",
        "screenshoturls",
        "status",
        "depends",
    ):
        assert described[key] == variables[f"EXTENSION_{key.upper()}"], key


def test_slicer_finds_one_module() -> None:
    """Slicer executes every script in a module's folder, and takes one that starts with #! for a CLI module."""
    assert [path.name for path in MODULE.glob("*.py")] == ["CBCTCorrection.py"]
    assert not (MODULE / "CBCTCorrection.py").read_text().startswith("#!")
