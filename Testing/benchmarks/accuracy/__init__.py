"""Measures a model against every figure of its card and of docs/method/shading.md: `make accuracy`."""

import runpy
from collections import defaultdict
from functools import cache

from cbct_correction import read_volume
from cbct_correction.datasets.manifest import list_subjects
from support.shared_data import shared_data


@cache
def real(name):
    return read_volume(shared_data(f"real/{name}.zip"))


def cts_by_site():
    sites = defaultdict(list)
    for subject in list_subjects(shared_data("ct"), "test"):
        sites[subject.site].append(read_volume(subject.path).image)
    return sites


@cache
def tool(name):
    """A scoring script that comes with the data, and shares no code with the product."""
    return runpy.run_path(str(shared_data(f"../tools/{name}.py")))


def scorer():
    return tool("score")["score"]


def rounded(value):
    return {key: rounded(item) for key, item in value.items()} if isinstance(value, dict) else round(float(value), 2)
