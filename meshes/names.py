"""What the names in a file say: which axis is time, and which symbol stands for a field."""

import keyword
import re
import unicodedata
from collections.abc import Collection

from .units import to_si

_TIME = re.compile(
    r"t|tt|ts|t[_ ].*|tvec|tspan|time.*|.*[_ ]time|frames?|date(time)?|seconds|elapsed.*",
    re.IGNORECASE,
)
_SPACE = re.compile(r"(?:pos(?:ition)?[_ ]?)?([xyz])(?:\1|s|vec|grid|[_ ].*)?", re.IGNORECASE)
_SUFFIXED = re.compile(r"([tT]ime|[txyz])_([mnuµ]?s|min|[cmnuµ]?m)")
_UNIT = re.compile(r"(.*?\S)\s*(?:\((.+)\)|\[(.+)\])|([^/]*[^/\s])\s*/\s*(\S+)")


def split_unit(header: str) -> tuple[str, str | None]:
    """Name and unit of a header such as "Angle (rad)", "x [mm]" or "time/s"."""
    if suffixed := _SUFFIXED.fullmatch(header.strip()):
        return suffixed[1], suffixed[2]
    match = _UNIT.fullmatch(header.strip())
    if not match or (match[4] and not match[5].replace("°", "").replace("/", "").isalpha()):
        return header.strip(), None
    name, unit = (match[1], match[2] or match[3]) if match[1] else (match[4], match[5])
    # dx/dt is a derivative's name.
    return (header.strip(), None) if match[5] == "dt" else (name, unit.strip())


def is_time(name: str, unit: str | None = None) -> bool:
    """A unit decides if it can: T in kelvin is a temperature."""
    si = to_si(unit).unit
    return si == "s" or (si not in ("K", "C", "F", "m", "V", "N") and bool(_TIME.fullmatch(name)))


def direction_of(name: str) -> str | None:
    """ "x", "y" or "z" if the name says so."""
    match = _SPACE.fullmatch(name)
    return match[1].lower() if match else None


def symbol_for(label: str, taken: Collection[str]) -> str:
    """An identifier that resembles the label and is not yet in use."""
    symbol = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", label)).strip("_")
    if not symbol.isidentifier():
        symbol = f"u{symbol}" if f"u{symbol}".isidentifier() else "u"
    # A field named u_t would read as a derivative.
    symbol = re.sub(r"_([xyzt]+)$", r"\1", symbol)
    candidates = (symbol, *(f"{symbol}{n}" for n in range(1, len(taken) + 2)))
    return next(name for name in candidates if name not in taken and not keyword.iskeyword(name))
