"""Ways to break a real component: by its configuration, by what it sees, or by what it sends."""

import importlib
import pkgutil


def named(description):
    """A fault from its class name, in any module here, and its arguments, as in "Without VolumeBinding"."""
    name, *arguments = description.split()
    modules = (importlib.import_module(f".{each.name}", __name__) for each in pkgutil.iter_modules(__path__))
    (fault,) = {getattr(module, name) for module in modules if hasattr(module, name)}
    return fault(*arguments)
