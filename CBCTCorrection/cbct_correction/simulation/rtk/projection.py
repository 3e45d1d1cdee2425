"""Projection and reconstruction by RTK. Volumes are [z, y, x] around the isocentre, projections [view, row, column]."""

import warnings
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from cbct_correction.errors import CBCTError
from cbct_correction.simulation.rtk.scanner import Scanner
from cbct_correction.simulation.rtk.truncation import extended

MISSING = "Cone-beam simulation needs RTK. Install it with: pip install 'cbct-correction[itk-rtk]'"


@dataclass(frozen=True)
class Samples:
    """Where the elements of an evenly spaced array lie, along each of its axes."""

    shape: tuple[int, ...]
    spacing_mm: tuple[float, ...]
    first_mm: tuple[float, ...]

    @classmethod
    def centred(cls, shape: tuple[int, ...], spacing_mm: tuple[float, ...]) -> "Samples":
        return cls(shape, spacing_mm, tuple((1 - n) / 2 * mm for n, mm in zip(shape, spacing_mm, strict=True)))

    def axis_mm(self, axis: int) -> np.ndarray:
        return self.first_mm[axis] + self.spacing_mm[axis] * np.arange(self.shape[axis])


class Orbit:
    """One sweep of a scanner whose binned pixels lie at `panel`."""

    def __init__(self, scanner: Scanner, panel: Samples, degrees: np.ndarray) -> None:
        self._scanner, self._panel = scanner, panel
        self._geometry = _new("ThreeDCircularProjectionGeometry", "")
        for angle in degrees:
            self._geometry.AddProjection(
                scanner.source_to_isocentre_mm, scanner.source_to_panel_mm, float(angle), scanner.offset_mm, 0.0
            )

    def project(self, volume: np.ndarray, place: Samples) -> np.ndarray:
        """Line integrals, by Joseph's method."""
        blank = _image(np.zeros(self._panel.shape, np.float32), self._panel)
        return self._run(_new("JosephForwardProjectionImageFilter", "IF3IF3"), blank, _volume(volume, place))

    def reconstruct(self, integrals: np.ndarray, place: Samples) -> np.ndarray:
        """By Feldkamp, Davis and Kress. The weightings for an offset panel and a short scan pass other scans on."""
        offset, parker = _new("DisplacedDetectorImageFilter"), _new("ParkerShortScanImageFilter")
        parker.SetAngularGapThreshold(1.5 * np.radians(self._scanner.arc_degrees / self._scanner.views))
        projections = _image(integrals, self._panel)
        offset.SetInput(projections)
        parker.SetInput(offset.GetOutput())
        for weighting in (offset, parker):
            weighting.SetGeometry(self._geometry)
        parker.Update()
        weighted = parker.GetOutput()  # An offset panel comes back wider, to be symmetric about the isocentre.
        first_mm = weighted.TransformIndexToPhysicalPoint(weighted.GetLargestPossibleRegion().GetIndex())[0]
        values = _itk().array_view_from_image(weighted)
        added = int(self._scanner.truncation_correction * values.shape[2])
        values, spacing_mm = extended(values, added), self._panel.spacing_mm
        panel = Samples(values.shape, spacing_mm, (*self._panel.first_mm[:2], first_mm - added * spacing_mm[2]))
        blank = _volume(np.zeros(place.shape, np.float32), place)
        return self._run(_new("FDKConeBeamReconstructionFilter"), blank, _image(values, panel)).swapaxes(0, 1)

    def _run(self, step: Any, blank: Any, source: Any) -> np.ndarray:
        step.SetInput(0, blank)
        step.SetInput(1, source)
        step.SetGeometry(self._geometry)
        step.Update()
        return _itk().array_from_image(step.GetOutput())


def check_installed() -> None:
    if not (find_spec("itk") and find_spec("itk.RTKPython")):
        raise CBCTError(MISSING)


def _volume(values: np.ndarray, place: Samples) -> Any:
    """RTK's gantry turns about the middle axis."""
    (z_mm, y_mm, x_mm), (z, y, x) = place.spacing_mm, place.first_mm
    swapped = values.swapaxes(0, 1)
    return _image(swapped, Samples(swapped.shape, (y_mm, z_mm, x_mm), (y, z, x)))


def _image(values: np.ndarray, place: Samples) -> Any:
    image = _itk().image_from_array(np.ascontiguousarray(values, np.float32))
    image.SetSpacing([float(mm) for mm in place.spacing_mm[::-1]])
    image.SetOrigin([float(mm) for mm in place.first_mm[::-1]])
    return image


def _new(name: str, types: str = "IF3") -> Any:
    """From the class's own module: `itk.RTK` would first load most of ITK, which takes several times as long."""
    _itk()
    return getattr(import_module(f"itk.rtk{name}Python"), f"rtk{name}{types}").New()


@cache
def _itk() -> Any:
    check_installed()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # SWIG's; raised as errors, they crash the interpreter
        itk = import_module("itk")
        itk.PyBuffer  # noqa: B018  (loads the core, which the modules below need)
        import_module("itk.itkVnlFFTImageFilterInitFactoryPython").itkVnlFFTImageFilterInitFactory.RegisterOneFactory()
        import_module("itk.rtkFDKConeBeamReconstructionFilterPython")
    return itk
