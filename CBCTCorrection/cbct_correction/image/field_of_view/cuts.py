"""Tells a cut through the body from whole skin, from a couch and from a round phantom."""

from collections.abc import Iterator

import numpy as np

from cbct_correction.image.field_of_view.cylinder import Cylinder, likely_cylinders
from cbct_correction.image.field_of_view.outline import Outline

_LEAST_CONTACT_MM2 = 250.0
_THICKEST_BOARD_MM, _WIDEST_RAIL_MM = 60.0, 35.0
_BAND_MM = 4.0
_SHALLOWEST_MM, _SHALLOWEST_TILTED_MM, _SHALLOWEST_IN_PHANTOM_MM = 1.5, 4.0, 5.0
"""The least estimated depth of a cut. A whole surface can follow a tilted cylinder, or a phantom's any, closely."""
_HALVING_MM, _MOST_OUTSIDE_MM = 3.0, 25.0
"""How far signal lies outside a cylinder to halve its evidence, and to rule it out."""
_SURE_LOG_ODDS = 15.0
_ANATOMY_HU = 45.0
"""A large patient can be cut through fat alone, all round, and then only the organs inside tell a body."""
_ANATOMY = 0.03
"""Fat, muscle and bone vary by more than this share of their density along a cut. A phantom's surface does not."""


def contacts(outline: Outline, touching: np.ndarray, edge: Cylinder) -> Iterator[Outline]:
    """Each connected stretch of the `touching` points, unless it is tiny or is a board or rail of the couch."""
    points = outline[touching]
    order = np.argsort(np.angle(points.place_mm - edge.centre_mm))
    gaps = np.flatnonzero(abs(points.place_mm[order] - np.roll(points.place_mm[order], 1)) > 4 * outline.pixel_mm + 4)
    for members in np.split(np.roll(order, -gaps[0]), gaps[1:] - gaps[0]) if len(gaps) else [order]:
        if len(members) * outline.point_mm2 >= _LEAST_CONTACT_MM2:
            stretch = points[members]
            y, x = (stretch.place_mm - edge.centre_mm).real, (stretch.place_mm - edge.centre_mm).imag
            is_board = np.ptp(y) < _THICKEST_BOARD_MM and x.min() * x.max() > 0 and _is_steady(stretch)
            is_rail = max(np.ptp(y), np.ptp(x)) < _WIDEST_RAIL_MM and np.ptp(stretch.height_mm) > 2 * _WIDEST_RAIL_MM
            if not (is_board or is_rail):
                yield stretch


def cutting_cylinder(outline: Outline, signal_mm: np.ndarray) -> Cylinder | None:
    """The cylinder that cuts the body, if any does.

    It should hold the places `signal_mm`. A fit to a short arc can miss them a little, and then needs more evidence.
    """
    scored = []
    for edge in likely_cylinders(outline, signal_mm):
        slack_mm = 2 * outline.pixel_mm + abs(edge.tilt) * np.ptp(outline.height_mm)
        outside_mm = max(-edge.depth_mm(signal_mm, outline.height_mm.mean()).min() - slack_mm, 0)
        if outside_mm < _MOST_OUTSIDE_MM:
            scored.append((_evidence(outline, edge) / (1 + outside_mm / _HALVING_MM), edge))
    plainest = max((evidence for evidence, _ in scored), default=0)
    # What a cut leaves of a phantom's surface can pass for a cut itself, but only on a wider cylinder.
    cutting = [edge for evidence, edge in scored if evidence > 1 and evidence >= plainest / 3]
    return min(cutting, key=lambda edge: edge.radius_mm, default=None)


def _evidence(outline: Outline, edge: Cylinder) -> float:
    """Above 1 if the edge cuts the body.

    The area of skin within some distance of the edge grows about linearly with that distance, and from zero if the body
    only comes near. So the area on the edge, over its growth for each millimetre inside, estimates the depth of a cut.
    """
    depths_mm = edge.depth_mm(outline.place_mm, outline.height_mm)
    if (depths_mm < _BAND_MM + outline.pixel_mm).mean() > 0.9:  # A round phantom, or a body that is cut all round.
        if not (outline.change_hu > _ANATOMY_HU or _is_anatomy(outline, edge)):
            return 0.0
        if (abs(depths_mm) < 0.6 * outline.pixel_mm).mean() > 0.8:
            return np.inf
    evidence = [0.0]
    for is_sharp, tolerance_mm in ((False, 0.25 * outline.pixel_mm), (True, 0.55 * outline.pixel_mm)):
        for stretch in contacts(outline, depths_mm < tolerance_mm + _BAND_MM, edge):
            on_edge = abs(edge.depth_mm(stretch.place_mm, stretch.height_mm)) < tolerance_mm
            growth = ((~on_edge).sum() + 400 / outline.point_mm2) / _BAND_MM  # The 400 mm2 discount small stretches.
            depth_mm = on_edge.sum() / growth - 2 * tolerance_mm
            if _is_steady(stretch):
                nearby = (depths_mm < 5 * _BAND_MM) & ~outline.on_border
                if depth_mm > _SHALLOWEST_IN_PHANTOM_MM and not _is_ellipse(outline[nearby], edge):
                    evidence.append(depth_mm / _SHALLOWEST_IN_PHANTOM_MM)
            elif edge.tilt:
                evidence.append(depth_mm / _SHALLOWEST_TILTED_MM)
            else:
                is_blanked = is_sharp and _log_odds(stretch.abrupt, on_edge) > _SURE_LOG_ODDS
                evidence += [depth_mm / _SHALLOWEST_MM, 1.1 * is_blanked]
    return max(evidence)


def _log_odds(abrupt: np.ndarray, on_edge: np.ndarray) -> float:
    """That nine in ten points on the edge are abrupt, as along a cut, rather than as many as in the skin beside it."""
    usual = np.clip((abrupt[~on_edge].sum() + 1) / ((~on_edge).sum() + 3), 0.2, 0.9)
    return float(np.log(np.where(abrupt[on_edge], 0.9 / usual, 0.1 / (1 - usual))).sum())


def _is_steady(stretch: Outline) -> bool:
    """Whether it is large and equally long in each slice, as the surface of a couch or phantom is."""
    counts = np.unique(stretch.height_mm, return_counts=True)[1]
    few, usual, many = np.sort(counts)[(np.array([0.15, 0.5, 0.85]) * len(counts)).astype(int)]
    is_large = len(counts) > 0.7 * stretch.slices or (len(counts) > 2 and usual * stretch.pixel_mm > 150)
    return bool(is_large and many - few <= 3 + 0.1 * usual)


def _is_ellipse(outline: Outline, edge: Cylinder) -> bool:
    """Whether one ellipse fits the points on the edge as well as the edge does, and their neighbours with them."""
    spokes, z = (outline.place_mm - edge.centre_mm).astype(complex) / edge.radius_mm, outline.height_mm / edge.radius_mm
    terms = np.array([spokes**2, spokes, z * spokes, 1 + 1j * z])
    terms = np.vstack([terms.real, terms.imag]).T
    weights = np.linalg.lstsq(terms, abs(spokes) ** 2, rcond=None)[0]
    slopes = abs(2 * spokes.conj() - 2 * complex(weights[0], -weights[4]) * spokes - complex(weights[1], -weights[5]))
    misfits_mm = (abs(spokes) ** 2 - terms @ weights) / slopes * edge.radius_mm
    depths_mm = edge.depth_mm(outline.place_mm, outline.height_mm)
    on_edge = abs(depths_mm) < 0.7 * outline.pixel_mm
    return bool(np.linalg.norm(misfits_mm[on_edge]) < 1.1 * np.linalg.norm(depths_mm[on_edge]))


def _is_anatomy(outline: Outline, edge: Cylinder) -> bool:
    """Whether the density under a round outline changes from sector to sector, and differently in each slice."""
    where = outline.height_mm, np.angle(outline.place_mm - edge.centre_mm)
    totals, counts = (np.histogram2d(*where, (outline.slices, 60), weights=w)[0] for w in (outline.density, None))
    steps = np.diff(totals / np.maximum(counts, 1))[counts.all(1)]
    return bool(steps.size and np.median((steps - steps.mean(0)).std(1)) > _ANATOMY * outline.density.mean())
