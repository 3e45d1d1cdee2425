"""Finds a network's class by its name, which is that of its file in `networks/` with hyphens for underscores."""

from importlib import import_module

from cbct_correction.models.network import Network
from cbct_correction.options import SECOND_STAGE_NETWORKS


def network_class(name: str) -> type[Network]:
    """The one subclass of `Network` that the file defines."""
    package = "networks.second_stage" if name in SECOND_STAGE_NETWORKS else "networks"
    module = import_module(f"cbct_correction.models.{package}.{name.replace('-', '_')}")
    classes = (value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Network))
    (found,) = (value for value in classes if value.__module__ == module.__name__)
    return found
