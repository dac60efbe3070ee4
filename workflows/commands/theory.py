"""`tonti explore`, `latent` and `net`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from .groups import with_options
from .nets import linking
from .reporting import Json, Out, report
from .source import File, reading

_LAW = "A stock law, equations, a diagram, or a file with one."


@with_options(reading)
def explore(
    file: File,
    basis: Annotated[
        str | None, typer.Option(metavar='"1, x, sin(x)"', help="The functions of each link.")
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar='"dt(u) -> dual instants: x"', help="A link that every net has."),
    ] = None,
    domains: Annotated[int | None, typer.Option(help="The most latent complexes [1].")] = None,
    latent: Annotated[int | None, typer.Option(help="The most latent variables.")] = None,
    terms: Annotated[int | None, typer.Option(help="The most terms in a constraint [4].")] = None,
    weight: Annotated[
        float | None, typer.Option(help="The penalty that a tenfold error equals [1.5].")
    ] = None,
    most_penalty: Annotated[
        float | None, typer.Option(help="The limit on a net; a link costs 1 to 1.5 [4.5].")
    ] = None,
    keep: Annotated[int | None, typer.Option(help="The classes of laws to list [4].")] = None,
    out: Out = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Search link by link, with your own basis and limits, and list every hypothesis."""
    own = {"basis": basis, "given": given, "domains": domains, "latent": latent, "terms": terms}
    own |= {"weight": weight, "most_penalty": most_penalty, "keep": keep}
    options |= {name: value for name, value in own.items() if value is not None}
    report(lambda api, progress: api.explore(file, **options, progress=progress), out, as_json)


@with_options(reading, linking)
def latent(
    file: File,
    out: Annotated[Path, typer.Option(metavar="FILE.nc", help="Where to write the fields.")],
    law: Annotated[str | None, typer.Option(help=f"{_LAW} Default: discover it.")] = None,
    **options: Any,
) -> None:
    """Write a law's latent variables, such as momentum, torque and flux, as NetCDF."""
    from ...dec import InputError
    from ..discovery import discover, fit
    from ..output import netcdf_writer, write_file

    links, start = options.pop("links"), options.pop("start")
    result = (
        fit(file, law, links=links, start=start, **options) if law else discover(file, **options)
    )
    print(result)
    if result.verdict == "none":
        raise InputError("no law explains the data, so there are no latent variables")
    fields = result.laws[0].latent()
    write_file(out, netcdf_writer(fields), result.data.files)
    print(f"Wrote {', '.join(map(str, fields))} to {out}")


def net(
    law: Annotated[str, typer.Argument(metavar="NAME|TEXT|FILE", help=_LAW)],
    space: Annotated[str, typer.Option(help='The directions of space; "" for none.')] = "xyz",
    out: Annotated[Path | None, typer.Option(metavar="FILE.json", help="Save the net.")] = None,
    latex: Annotated[bool, typer.Option("--latex", help="Print its equations in LaTeX.")] = False,
    as_json: Json = False,
) -> None:
    """Show a net's typed variables, its relations and its equations."""
    from ...view.plain import printable
    from ..nets import net
    from ..output import json_writer, write_file

    found = net(law, space)
    equations = found.latex() if latex else [f"{each} = 0" for each in found.sympy()]
    text = "\n".join([*([] if latex else [repr(found), ""]), *equations])
    print(json.dumps(found.to_dict(), indent=2) if as_json else printable(text))
    if out:
        write_file(out, json_writer(found.to_dict()))
