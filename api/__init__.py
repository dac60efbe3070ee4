"""Find the physical law behind measured fields.

>>> result = tonti.discover("scan.nc")
>>> result.verdict, result.laws[0].equations[0].terms
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .dec import InputError, Measurement  # pyright: ignore[reportMissingImports]
    from .inet.net import Net  # pyright: ignore[reportMissingImports]
    from .meshes.sources import read  # pyright: ignore[reportMissingImports]
    from .search.laws import Equation, Law  # pyright: ignore[reportMissingImports]
    from .workflows.demo import demo  # pyright: ignore[reportMissingImports]
    from .workflows.discovery import discover, fit  # pyright: ignore[reportMissingImports]
    from .workflows.nets import net  # pyright: ignore[reportMissingImports]
    from .workflows.result import Result  # pyright: ignore[reportMissingImports]
    from .workflows.summary import info  # pyright: ignore[reportMissingImports]

__all__ = [
    "Equation",
    "InputError",
    "Law",
    "Measurement",
    "Net",
    "Result",
    "demo",
    "discover",
    "fit",
    "info",
    "net",
    "read",
]

_HOMES = {
    "Equation": "search.laws",
    "InputError": "dec",
    "Law": "search.laws",
    "Measurement": "dec",
    "Net": "inet.net",
    "Result": "workflows.result",
    "demo": "workflows.demo",
    "discover": "workflows.discovery",
    "fit": "workflows.discovery",
    "info": "workflows.summary",
    "net": "workflows.nets",
    "read": "meshes.sources",
}
_PACKAGES = ("dec", "inet", "meshes", "search", "view", "workflows")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import tonti` does not load torch."""
    if name in _PACKAGES:
        return import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
