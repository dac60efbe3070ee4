"""`tonti show` and `tonti diagram`."""

import sys
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from .groups import with_options
from .source import existing, pairs, reading

if TYPE_CHECKING:
    from ...view.rulers import Ruler

Style = StrEnum("Style", "surface relief slices clip isosurfaces volume")


@with_options(reading)
def show(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR|FILE...",
            callback=existing,
            help="A folder written by --out, data or a mesh.",
        ),
    ],
    quantity: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A field, or a map such as residual or speed."),
    ] = None,
    law: Annotated[
        str | None, typer.Option(metavar="NAME|TEXT", help="Fit this law and show its residual.")
    ] = None,
    style: Annotated[
        Style | None, typer.Option(help="Default: slices of a solid, else surface.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="T", help="The instant to show, such as 5us.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="x=X,y=Y", help="Where to cut. Default: at the peak.")
    ] = None,
    level: Annotated[
        list[float] | None, typer.Option(metavar="VALUE", help="An isosurface; repeat for more.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save a picture (.png) or an animation (.gif)."),
    ] = None,
    **options: Any,
) -> None:
    """Show a result, data or a mesh in 3D. For data, --quantity residual finds its law first."""
    from ...meshes.units import parse_number
    from ...view import opengl
    from ..show import plot
    from ..subjects import RESIDUAL, is_saved, subject_of

    point = {name: parse_number(x) for name, x in pairs("--at", [at] if at else []).items()}
    instant = None if time is None else parse_number(time)
    path = paths[0]
    thing: Any = paths if len(paths) > 1 else path
    if law or (quantity == RESIDUAL and not is_saved(path)):
        from ..discovery import discover, fit

        mapped: dict[str, Any] = {"map": True} if quantity not in (None, RESIDUAL) else {}
        thing = fit(thing, law, **options, **mapped) if law else discover(thing, **options)
        options = {}
        print(thing)
    rulers = []
    if any(unit for _, unit in filter(None, [*point.values(), instant])):
        subject = subject_of(thing, quantity, instant is not None, cast("Any", options))
        rulers = [*subject.rulers, *filter(None, [subject.times])]
    clock, named = next((r for r in rulers if r.is_time), None), {r.name: r for r in rulers}
    view: dict[str, Any] = {
        "style": style and style.value,
        "time": instant and _on(clock, *instant),
    }
    view["at"] = {name: _on(named.get(name), *given) for name, given in point.items()}
    view |= {"levels": level or None, **options}
    # A curve has no scene, and is saved even where there is a screen.
    if out is None and opengl.has_screen() and hasattr(plot(thing, quantity, **view), "move"):
        return
    if out is None:
        names = (Path(f"{path.absolute().stem}{f'-{n}' * (n > 1)}.png") for n in count(1))
        out = next(name for name in names if not name.exists())
    plot(thing, quantity, **view, save=out)
    print(f"Wrote {out}", file=sys.stderr)


def _on(ruler: "Ruler | None", number: float, unit: str | None) -> float:
    """A position in an axis's own unit. `plot` reports an axis that is not there."""
    from ...dec import InputError
    from ...meshes.units import to_si

    if ruler is None or unit in (None, ruler.unit):
        return number
    given, own = to_si(unit), to_si(ruler.unit)
    if given.unit != own.unit:
        raise InputError(
            f"{ruler.name} is given in {unit}, but its unit is {ruler.unit or 'not stated'}"
        )
    return number * given.scale / own.scale


def diagram(
    law: Annotated[
        str, typer.Argument(metavar="NAME|TEXT|FILE", help="A law, as for `tonti fit --law`.")
    ],
    space: Annotated[str, typer.Option(help="One letter for each direction of space.")] = "xyz",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Default: standard output.")
    ] = None,
) -> None:
    """Draw a law as a Tonti diagram, in SVG."""
    from ..diagrams import diagram

    svg = diagram(law, space, save=out)
    print(f"Wrote {out}\n" if out else svg, end="", file=sys.stderr if out else sys.stdout)
