"""Beamscope's Python API: the engine's public names, and `beamscope.figures`. docs/api.md shows them in use."""

from importlib import import_module
from typing import Any

import engine
from engine.system import VERSION

__version__ = VERSION
__all__ = engine.__all__


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, as in `engine`."""
    if name == "figures":
        return import_module("beamscope.figures")
    if name in __all__:
        return getattr(engine, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "figures"]
