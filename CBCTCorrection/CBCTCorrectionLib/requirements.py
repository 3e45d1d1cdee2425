"""The packages that the engine needs and a stock Slicer lacks. No Qt."""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPORT_REQUIREMENTS = ("contourpy>=1.0", "jinja2>=3.1", "matplotlib>=3.8")
REQUIREMENTS = (*REPORT_REQUIREMENTS, "filelock>=3.9", "safetensors>=0.4", "torch>=2.2", "tqdm>=4.66")
DOSE_REQUIREMENTS = (
    *REQUIREMENTS,
    "pydosert>=1.5,<2",
    "pydantic-settings>=2.11",
    'pymedphys>=0.41; python_version < "3.13"',
)
WITHOUT_DEPENDENCIES = ("pydosert",)
"""It lists OpenCV, numba and more, which the dose engine that we call never imports."""


def missingRequirements(requirements: Iterable[str] = REQUIREMENTS) -> list[Requirement]:
    """Those that are absent or too old. Reads metadata only, as importing torch would freeze the window."""
    return [requirement for requirement in map(Requirement, requirements) if not _isMet(requirement)]


def pinsOfOtherPackages(changing: Iterable[Requirement]) -> list[str]:
    """Constraints for pip that hold every installed package but `changing` at its present version."""
    names = {canonicalize_name(package.name) for package in metadata.distributions() if package.name}
    names -= {canonicalize_name(requirement.name) for requirement in changing}
    return [f"{name}=={metadata.version(name)}" for name in sorted(names)]


def _isMet(requirement: Requirement) -> bool:
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        return requirement.specifier.contains(metadata.version(requirement.name), prereleases=True)
    except metadata.PackageNotFoundError:
        return False
