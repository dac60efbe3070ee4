"""Discovery on a graph: which kinds of element its edges and nodes hold."""

from collections.abc import Callable
from contextlib import suppress

from ..dec import InputError, Measurement
from ..inet.links import link_of
from ..inet.scale import Choices
from .fitting import Fitted, fit_given

_RATES = ("V", "dt(V)")
_SIGNIFICANT = 4.0


def discover_network(
    data: Measurement, choices: Choices, progress: Callable[[str], None]
) -> Fitted | None:
    """The law of lowest order with a value on each cell; None if none explains the data.

    Every link that the order allows is fitted, and one that shows on no cell is then dropped.
    """
    assert data.network
    found = []
    for order in (1, 2):
        # A link from a node to its own source is an edge to ground, unless there are such edges.
        cells = ["edge", "node"][: 1 if data.network.grounded else 2]
        links = [(cell, rate) for cell in cells for rate in range(order)]
        with suppress(InputError):
            fitted = fit_given(data, _diagram(order, links), {}, {}, choices, progress)
            shown = {
                link_of(each.name)
                for each in fitted.law.unknowns
                if abs(each.value) > _SIGNIFICANT * each.stderr
            }
            needed = [link for link in links if _unknown(order, *link) in shown]
            if needed and needed != links and fitted.verdict != "none":
                fitted = fit_given(data, _diagram(order, needed), {}, {}, choices, progress)
            if fitted.verdict == "law":
                return fitted
            found += [fitted] * (fitted.verdict != "none")
    return min(found, key=lambda each: each.law.unexplained, default=None)


def _unknown(order: int, cell: str, rate: int) -> str:
    """As in a circuit: a conductance is one order below the capacitance, 1/inductance two."""
    return ("G", "Linv")[order - rate - 1] + "0" * (cell == "node")


def _diagram(order: int, links: list[tuple[str, int]]) -> str:
    def total(wanted: str, template: str) -> str:
        own = (template.format(_unknown(order, c, r), _RATES[r]) for c, r in links if c == wanted)
        return " ".join(own)

    current, leak = total("edge", "-{}*d({})"), total("node", "+{}*{}")
    lines = ["measured V", "content: dual cells, dual instants", f"content = C*{_RATES[order - 1]}"]
    lines += ["current: dual faces, dual intervals", f"current = {current}"] * bool(current)
    lines += ["leak: dual cells, dual intervals", f"leak = {leak}"] * bool(leak)
    lines += [f"dt(content) {'+ d(current)' * bool(current)} {'+ leak' * bool(leak)} = 0"]
    return "\n".join([*lines, "each: C, " + ", ".join(_unknown(order, *link) for link in links)])
