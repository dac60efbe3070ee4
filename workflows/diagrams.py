"""`diagram`: a net, or the graph of a search, as SVG."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from ..dec import InputError
from ..search.laws import Law
from ..view.net_diagram import law_svg, net_svg
from ..view.search_diagram import search_svg
from ..view.svg import Svg
from .nets import net
from .output import text_writer, write_file


def diagram(thing: Any, space: str = "xyz", *, save: str | PathLike[str] | None = None) -> Svg:
    """The Tonti diagram of a result's first law, of a law, or of anything that `net` takes; or
    the graph of `result.search`. The SVG text displays itself in a notebook.
    """
    if save is not None and Path(save).suffix.lower() != ".svg":
        raise InputError(f"cannot save {Path(save).name}: a diagram is .svg")
    if hasattr(thing, "verdict"):
        if not thing.laws:
            raise InputError("no law was found, so there is no diagram")
        thing = thing.laws[0]
    if isinstance(thing, Sequence) and not isinstance(thing, str):
        if not thing:
            raise InputError("there is no search to draw: the law was given, not searched for")
        svg = search_svg(thing)
    else:
        svg = law_svg(thing) if isinstance(thing, Law) else net_svg(net(thing, space))
    if save is not None:
        write_file(save, text_writer(svg))
    return svg
