"""What the names in a file say: which axis is time, and which symbol stands for a field."""

import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

from .units import to_si

_TIME = re.compile(
    r"t|tt|ts|t[_ ].*|tvec|tspan|time.*|.*[_ ]time|frames?|date(time)?|seconds|elapsed.*|zeit|"
    r"temps|tiempo|x_value",
    re.IGNORECASE,
)
_SPACE = re.compile(r"(?:pos(?:ition)?[_ ]?)?([xyz])(?:\1|s|vec|grid|[_ ].*)?", re.IGNORECASE)
_SUFFIXED = re.compile(
    r"((?i:time(?:stamp)?)|[txyz])[_ ]([mnuµ]?s|sec|min|[cmnuµ]?m)|(.+)[_ ](deg(?:rees)?|rad)"
)
_UNIT = re.compile(r"(.*?\S)\s*(?:[(（](.+)[)）]|[\[［](.+)[\]］])|([^/]*[^/\s])\s*/\s*(\S+)")
_TRIALS = "trial|run|recording|take|shot|rep(?:eat|etition|licate)?|experiment|trajectory"
_TRIAL = re.compile(rf"(?:{_TRIALS})s?(?:[_ ]?(?:id|no\.?|nr|num(?:ber)?|#|index))?", re.IGNORECASE)
_TRIAL_TAG = re.compile(rf"(?<![a-z])(?:{_TRIALS})[ _#-]*\d+", re.IGNORECASE)
_CHANNEL = re.compile(
    r"(?:sensor|channel|node|probe|component|variable|field|species)s?(?:[_ ]?id)?", re.IGNORECASE
)
_ANGLE = re.compile(
    r"(?:.*[_ ])?(?:angle|angular.position|theta|phi|winkel|[θϑφϕ]r?)(?:[_ ]?\d+)?", re.IGNORECASE
)
_TEMPERATURE = re.compile(r"T|T[_ ]?\d+|T_.*|(?i:.*(?:temp|therm).*)")
_STAMP_FORM = re.compile(r"(?:yy|mm|dd|hh){2,}d?(?:ss)?|mmss")
_CLOCK_FIELDS = {"h": "hh", "hr": "hh", "m": "mm", "min": "mm", "s": "ss", "sec": "ss"}
_PROBED = {"V": ("V", "m/s", "m^3"), "I": ("A", "W/m^2")}


def split_unit(header: str) -> tuple[str, str | None]:
    """Name and unit of a header such as "Angle (rad)", "x [mm]" or "time/s"."""
    header = header.strip()
    if suffixed := _SUFFIXED.fullmatch(header):
        return suffixed[1] or suffixed[3], suffixed[2] or suffixed[4]
    match = _UNIT.fullmatch(header)
    if not match or (match[4] and not re.fullmatch(r"(?:[^\W\d]|[°℃%])[\w°/^*-]*", match[5])):
        return header, None
    name, unit = (match[1], (match[2] or match[3]).strip()) if match[1] else (match[4], match[5])
    # These are whole names: dx/dt, x(t), u[0], and a circuit simulator's V(in).
    probe = name.upper() in _PROBED and header == f"{name}({unit})"
    if (
        re.fullmatch(r"dt|[txyz](?:, ?[txyz])*|\d+", unit)
        or (probe and to_si(unit).unit not in _PROBED[name.upper()])
    ) and header != f"{name} (1)":
        return header, None
    return name, None if unit == "-" else unit


def unit_meant(name: str, unit: str | None) -> str | None:
    """On a temperature, C and F are not coulomb and farad."""
    return f"deg{unit}" if unit in ("C", "F") and _TEMPERATURE.fullmatch(name) else unit


def stamp_form(unit: str | None) -> str | None:
    """A unit such as "h:mm", "min:s" or "YYYYMMDD", as "hhmm", "mmss" or "yyyymmdd"."""
    parts = (unit or "").lower().partition(".")[0].split(":")
    form = "".join(_CLOCK_FIELDS.get(part, part) for part in parts)
    return form if _STAMP_FORM.fullmatch(form) else None


def is_trial(name: str) -> bool:
    return bool(_TRIAL.fullmatch(name))


def is_channel(name: str) -> bool:
    """Whether a column or an axis of this name tells fields apart."""
    return bool(_CHANNEL.fullmatch(name))


def is_angle(name: str) -> bool:
    return bool(_ANGLE.fullmatch(name))


def split_trial(header: str) -> tuple[str, str | None]:
    """A header such as "Run 2: Angle (rad)" without its trial, and the trial."""
    match = _TRIAL_TAG.search(header)
    if not match:
        return header, None
    rest = f"{header[: match.start()].strip(' _:.,-')} {header[match.end() :].strip(' _:.,-')}"
    rest = re.sub(r"\(\s*\)", "", rest).strip()
    return rest if rest[:1] not in "([" else f"u {rest}".strip(), re.sub(r"\D", "", match[0])


def is_time(name: str, unit: str | None = None) -> bool:
    """A unit decides if it can: T in kelvin is a temperature."""
    si = to_si(unit).unit
    if _TEMPERATURE.fullmatch(name) and name[:2] == "T_" and si != "s":
        return False
    if stamp_form(unit):
        return True
    return si == "s" or (si not in ("K", "C", "F", "m", "V", "N") and bool(_TIME.fullmatch(name)))


def direction_of(name: str) -> str | None:
    """ "x", "y" or "z" if the name says so."""
    match = _SPACE.fullmatch(name)
    return match[1].lower() if match else None


def repeated(names: Iterable[str]) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


def symbol_for(label: str, taken: Collection[str]) -> str:
    """An identifier that resembles the label and is not yet in use."""
    symbol = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", label)).strip("_")
    if not symbol.isidentifier():
        symbol = f"u{symbol}" if f"u{symbol}".isidentifier() else "u"
    # A field named u_t would read as a derivative.
    symbol = re.sub(r"_([xyzt]+)$", r"\1", symbol)
    candidates = (symbol, *(f"{symbol}{n}" for n in range(1, len(taken) + 2)))
    return next(name for name in candidates if name not in taken and not keyword.iskeyword(name))
