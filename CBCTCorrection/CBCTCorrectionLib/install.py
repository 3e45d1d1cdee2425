"""Installs missing packages into Slicer, after asking."""

import importlib
import tempfile
from collections.abc import Iterable
from pathlib import Path
from subprocess import CalledProcessError

import slicer
from packaging.requirements import Requirement
from slicer.i18n import tr as _

from cbct_correction import CBCTError
from CBCTCorrectionLib.process.standby import dismiss
from CBCTCorrectionLib.requirements import REQUIREMENTS, WITHOUT_DEPENDENCIES, missingRequirements, pinsOfOtherPackages


def ensurePackages(requirements: Iterable[str] = REQUIREMENTS) -> None:
    """Returns once every requirement is met. Raises CBCTError if the user declines or the installation fails."""
    missing = missingRequirements(requirements)
    if not missing:
        return
    names = ", ".join(requirement.name for requirement in missing)
    if not _userAgrees(names):
        raise CBCTError(_("These Python packages are needed and were not installed: {names}.").format(names=names))
    dismiss()  # On Windows, pip cannot replace a file that a process has loaded.
    torch = next((requirement for requirement in missing if requirement.name == "torch"), None)
    others = [requirement for requirement in missing if requirement is not torch]
    try:
        if torch:
            _installTorch(torch)
        _installWithPip([one for one in others if one.name not in WITHOUT_DEPENDENCIES])
        _installWithPip([one for one in others if one.name in WITHOUT_DEPENDENCIES], "--no-deps")
    except CalledProcessError as error:
        message = _("Installing {names} failed. Check the network connection; the Python console has pip's output.")
        raise CBCTError(message.format(names=names)) from error
    finally:
        importlib.invalidate_caches()


def _userAgrees(names: str) -> bool:
    # In testing mode Slicer answers every question with OK, which is nobody's consent.
    if slicer.app.testingEnabled():
        return False
    question = _(
        "CBCT Correction needs these Python packages: {names}.\n\n"
        "Download and install them into Slicer now? This is needed once and can take several minutes."
    )
    return bool(slicer.util.confirmOkCancelDisplay(question.format(names=names), _("Install packages")))


def _installTorch(requirement: Requirement) -> None:
    """Leaves it to the PyTorch extension, which picks the build that suits the graphics driver."""
    try:
        import PyTorchUtils
    except ModuleNotFoundError:
        # Some builds of Slicer have no extensions manager. It asks before it installs and before it restarts.
        if hasattr(slicer.app, "extensionsManagerModel"):
            slicer.app.extensionsManagerModel().installExtensionFromServer("PyTorch")
        raise CBCTError(
            _("The PyTorch extension is needed. Once it is installed (View > Extensions Manager), restart Slicer.")
        ) from None
    PyTorchUtils.PyTorchUtilsLogic().installTorch(torchVersionRequirement=str(requirement.specifier))


def _installWithPip(requirements: list[Requirement], *flags: str) -> None:
    """Every package that Slicer already has is held at its version."""
    if not requirements:
        return
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder, "constraints.txt")
        pins.write_text("\n".join(pinsOfOtherPackages(requirements)), encoding="utf-8")
        # Options go in the list because pip_install takes no keywords in Slicer 5.10.
        slicer.util.pip_install(["--only-binary=:all:", *flags, "--constraint", str(pins), *map(str, requirements)])
