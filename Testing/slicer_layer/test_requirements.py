import tomllib
from importlib import metadata

from packaging.requirements import Requirement

from CBCTCorrectionLib import MODULE_FOLDER
from CBCTCorrectionLib.requirements import DOSE_REQUIREMENTS, REQUIREMENTS, missingRequirements, pinsOfOtherPackages

BUNDLED_WITH_SLICER = {"numpy", "pydicom", "scipy", "SimpleITK"}


def test_the_list_is_the_packages_dependencies_less_slicers_own() -> None:
    dependencies = tomllib.loads((MODULE_FOLDER.parent / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(REQUIREMENTS) == {text for text in dependencies if Requirement(text).name not in BUNDLED_WITH_SLICER}


def test_the_dose_tab_installs_the_dose_extra() -> None:
    project = tomllib.loads((MODULE_FOLDER.parent / "pyproject.toml").read_text())["project"]
    assert set(project["optional-dependencies"]["dose"]) <= set(DOSE_REQUIREMENTS)


def test_absent_and_outdated_packages_are_missing() -> None:
    missing = missingRequirements(["numpy>=1", "scipy>=999", "absent-package", "other; python_version < '3'"])
    assert [requirement.name for requirement in missing] == ["scipy", "absent-package"]


def test_pip_may_change_only_what_is_asked_for() -> None:
    pins = pinsOfOtherPackages([Requirement("TQDM>=999")])
    assert {f"{name.lower()}=={metadata.version(name)}" for name in BUNDLED_WITH_SLICER} <= set(pins)
    assert not any(pin.startswith("tqdm==") for pin in pins)
