"""Find the physical law behind measured fields.

>>> result = tonti.discover("scan.nc")
>>> result.verdict, result.laws[0].equations[0].terms
"""

# The folders beside this one install under its name.
# pyright: reportMissingImports=false

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .dec import InputError, Measurement
    from .inet.net import Net
    from .meshes.sources import read
    from .search.laws import Equation, Law
    from .workflows.baseline import Baseline, baseline
    from .workflows.comparison import Comparison, compare
    from .workflows.demo import demo
    from .workflows.diagrams import diagram
    from .workflows.discovery import discover, fit
    from .workflows.dispersion import Dispersion, dispersion
    from .workflows.exploration import explore
    from .workflows.forecast import Simulation
    from .workflows.nets import net
    from .workflows.pictures import report
    from .workflows.result import Result
    from .workflows.saved import SavedResult, load
    from .workflows.show import plot
    from .workflows.simulation import simulate
    from .workflows.summary import info

__all__ = [
    "Baseline",
    "Comparison",
    "Dispersion",
    "Equation",
    "InputError",
    "Law",
    "Measurement",
    "Net",
    "Result",
    "SavedResult",
    "Simulation",
    "baseline",
    "compare",
    "demo",
    "diagram",
    "discover",
    "dispersion",
    "explore",
    "fit",
    "info",
    "load",
    "net",
    "plot",
    "read",
    "report",
    "simulate",
]

_HOMES = {
    "Baseline": "workflows.baseline",
    "Comparison": "workflows.comparison",
    "Dispersion": "workflows.dispersion",
    "Equation": "search.laws",
    "InputError": "dec",
    "Law": "search.laws",
    "Measurement": "dec",
    "Net": "inet.net",
    "Result": "workflows.result",
    "SavedResult": "workflows.saved",
    "Simulation": "workflows.forecast",
    "baseline": "workflows.baseline",
    "compare": "workflows.comparison",
    "demo": "workflows.demo",
    "diagram": "workflows.diagrams",
    "discover": "workflows.discovery",
    "dispersion": "workflows.dispersion",
    "explore": "workflows.exploration",
    "fit": "workflows.discovery",
    "info": "workflows.summary",
    "load": "workflows.saved",
    "net": "workflows.nets",
    "plot": "workflows.show",
    "read": "meshes.sources",
    "report": "workflows.pictures",
    "simulate": "workflows.simulation",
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
