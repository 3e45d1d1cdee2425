"""The engine computes in density relative to water (air 0, water 1), where shading is close to a gain."""

from typing import Any

AIR_HU = -1000
BLANK_HU = -995
"""Anything brighter was scanned. Anything darker may be padding, or air that the scanner clipped."""


def to_density(hu: Any) -> Any:
    return (hu - AIR_HU) / 1000


def to_hu(density: Any) -> Any:
    return density * 1000 + AIR_HU
