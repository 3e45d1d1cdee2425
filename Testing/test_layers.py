"""Imports run one way: panels, logic, process, scene, and then down the engine's four layers."""

import ast
from collections import Counter, defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[1] / "CBCTCorrection"
ENGINE, SLICER_LAYER = "cbct_correction", "CBCTCorrectionLib"
LAYERS = (
    {"errors", "progress", "options", "image", "io"},
    {"registration", "datasets", "simulation", "models"},
    {"correction", "dose", "training", "evaluation", "comparison"},
    {"cli", "__main__"},
)
SLICER_ORDER = ("scene", "process", "logic", "panels", "selftest")


@cache
def modules():
    paths = [*(SOURCE / ENGINE).rglob("*.py"), *(SOURCE / SLICER_LAYER).rglob("*.py")]
    names = (".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__") for path in paths)
    return {name: ast.parse(path.read_text("utf-8")) for name, path in zip(names, paths, strict=True)}


@cache
def imports():
    """Pairs of a module and one that it imports, inside a function or for its annotations too."""
    found = set()
    for name, tree in modules().items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found |= {(name, alias.name) for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                found |= {(name, module if module in modules() else node.module) for module in inner}
    return sorted(found)


def between_packages(top):
    for importer, imported in imports():
        first, second = importer.split("."), imported.split(".")
        if first[0] == second[0] == top and len(first) > 1 and len(second) > 1 and first[1] != second[1]:
            yield importer, first[1], second[1]


def test_every_package_has_a_layer_and_imports_none_above_it():
    level = {package: number for number, layer in enumerate(LAYERS) for package in layer}
    assert {name.split(".")[1] for name in modules() if name.startswith(f"{ENGINE}.")} <= set(level)
    assert [(module, used) for module, own, used in between_packages(ENGINE) if level[used] > level[own]] == []


def test_the_slicer_layer_imports_from_the_panels_down():
    level = {package: number for number, package in enumerate(SLICER_ORDER)}
    ranked = (edge for edge in between_packages(SLICER_LAYER) if set(edge[1:]) <= set(level))
    assert [(module, used) for module, own, used in ranked if level[used] > level[own]] == []


@pytest.mark.parametrize("depth", [2, None], ids=["packages", "modules"])
def test_there_is_no_import_cycle(depth):
    graph = defaultdict(set)
    for pair in imports():
        importer, imported = (".".join(name.split(".")[:depth]) for name in pair)
        if importer not in (imported, ENGINE):  # The engine's own __init__ imports on first use.
            graph[importer].add(imported)
    assert ENGINE in list(TopologicalSorter(graph).static_order())  # which raises CycleError


def test_the_engine_imports_nothing_of_slicer():
    imported = {used.split(".")[0] for module, used in imports() if module.startswith(ENGINE)}
    assert "torch" in imported
    assert not imported & {"slicer", "vtk", "qt", "ctk", SLICER_LAYER}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in modules().values() for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
