"""Nets from what users give: a stock name, equations, a diagram, or a file with one of them."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from os.path import isfile
from pathlib import Path

from ..dec import InputError, Measurement
from ..inet.binding import bound
from ..inet.diagram import is_diagram, parse_diagram
from ..inet.library import LIBRARY
from ..inet.net import Net
from ..inet.parse import parse_law
from ..inet.stock import STOCK, stock_text
from ..inet.storage import from_dict
from ..meshes.units import combine, to_si

_FOR_SCANS = "helmholtz", "anisotropic-wave"

GivenLaw = Net | str | PathLike[str]


def net(law: GivenLaw, space: str = "xyz", fields: Sequence[str] | None = None) -> Net:
    """A net over the directions `space` and time.

    `law` is a stock name, equations, a diagram, or a file that holds such text or a saved net.
    The `fields` of equations are by default the names that have a derivative.
    """
    if not re.fullmatch("x?y?z?", space):
        raise InputError(f"the directions of space are some of xyz, not {space!r}")
    return _net(law, space, fields, None).over(space)


def net_on(data: Measurement, law: GivenLaw, links: Collection[str]) -> tuple[Net, list[str]]:
    """The net with the data's fields in its measured variables, and notes on that."""
    if data.network:
        return bound(_net(law, "x", None, links), data)
    return bound(_net(law, data.space, [field.name for field in data.fields], links), data)


def in_declared_units(data: Measurement, net: Net) -> Measurement:
    """A net's unit serves a field that has none, and must not contradict one that has."""
    declared = {name: v.unit for v in net.with_role("measured") for _, name, _ in v.fields}
    fields = []
    for field in data.fields:
        scale, offset, unit = to_si(declared.get(field.name))
        if unit is not None and field.unit is None:
            field = replace(field, values=scale * field.values + offset, unit=unit)
        elif unit is not None and combine([(unit, 1), (field.unit, -1)]):
            raise InputError(f"the law has {field.name} in {unit}, and the data in {field.unit}")
        fields.append(field)
    return replace(data, fields=tuple(fields))


def is_stock(law: GivenLaw) -> bool:
    return isinstance(law, str) and law.strip().lower() in STOCK


def _net(
    law: GivenLaw, space: str, fields: Sequence[str] | None, links: Collection[str] | None
) -> Net:
    if isinstance(law, Net):
        return law
    if not isinstance(law, str | PathLike):
        raise InputError(f"a law is a name, some text, a file or a net, not a {type(law).__name__}")
    if (name := str(law).strip().lower()) in STOCK:
        text = stock_text(name, space)
        if not space and re.search("lap|u_x", text):
            raise InputError(
                f"the {STOCK[name].title} needs a grid in space, and this is a time series"
            )
        return parse_law(text, ["u"], space)
    if name == "maxwell" and any(re.fullmatch("H_?[xyz]", field) for field in fields or ()):
        name = "maxwell-h"
    if name in LIBRARY:
        return parse_diagram(LIBRARY[name].diagram)
    text = _net_or_text(Path(law)) if isinstance(law, PathLike) or isfile(law) else law
    if isinstance(text, Net):
        return text
    if is_diagram(text):
        return parse_diagram(text, links=links)
    if "=" not in text:
        raise InputError(
            f"{text.strip()[:80]!r} is no equation, file or stock law "
            f"({', '.join([*STOCK, *LIBRARY, *_FOR_SCANS])})"
        )
    differentiated = re.findall(r"\b(\w+)_[xyzt]+\b|\b(?:lap|grad|d[xyzt])\((\w+)\)", text)
    return parse_law(
        text, fields or list(dict.fromkeys(map("".join, differentiated))), space, links
    )


def _net_or_text(path: Path) -> Net | str:
    try:
        if path.suffix.lower() == ".json":
            return from_dict(json.loads(path.read_bytes()))
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the law in {path}: {error.strerror}") from error
    except (UnicodeError, json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is neither a saved net nor UTF-8 text: {error}") from error
