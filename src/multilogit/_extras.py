"""Optional dependencies, imported on use."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}, which comes with multilogit's '{extra}' "
            f'extra. In a clone of multilogit, run: pip install ".[{extra}]"'
        ) from error
