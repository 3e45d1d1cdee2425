"""Slicer's build ships only the files that CMake lists, and describes the extension from CMake's variables."""

import json
import re
import shutil
import subprocess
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


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")
def test_cmake_hands_slicer_every_shipped_file(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(Listing NONE)
        function(slicerMacroBuildScriptedModule)
          file(WRITE "{tmp_path.as_posix()}/arguments" "${{ARGN}}")
        endfunction()
        add_subdirectory("{MODULE.as_posix()}" module)"""
    )
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build"], check=True, capture_output=True)
    listed = re.search("SCRIPTS;(.*);RESOURCES;(.*);WITH", (tmp_path / "arguments").read_text())
    scripts, resources = (set(names.split(";")) for names in listed.groups())
    assert scripts == {name for name in shipped_files() if name.endswith(".py")}
    assert resources == shipped_files() - scripts


def test_the_description_files_agree_with_cmake() -> None:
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
    entry = json.loads((ROOT / "CBCTCorrection.json").read_text())
    entry["build_dependencies"] = " ".join(entry["build_dependencies"])
    same = {"scm_url": "scmurl", "scm_revision": "scmrevision", "scm_type": "scm", "build_dependencies": "depends"}
    for key in entry.keys() - {"$schema", "tier"}:
        assert entry[key] == described[same.get(key, key)], key


def test_slicer_finds_one_module() -> None:
    """Slicer executes every script in a module's folder, and takes one that starts with #! for a CLI module."""
    assert [path.name for path in MODULE.glob("*.py")] == ["CBCTCorrection.py"]
    assert not (MODULE / "CBCTCorrection.py").read_text().startswith("#!")
