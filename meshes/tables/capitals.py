"""Units in a header that is all in capitals, where MV may be a millivolt."""

import re
from collections.abc import Collection

from ...dec import InputError
from ..names import is_time, stamp_form

_LETTERS = re.compile(r"[A-Z]+")
_USUAL = "m mm cm km um s ms us ns sec min mV uV kV mA uA nA kA Pa hPa kPa MPa GPa Hz kHz MHz GHz "
_USUAL += "kN kW uW kJ nT uF nF pF mH uH kg mL mbar ohm kohm"
_MEANT = {unit.upper(): unit for unit in _USUAL.split()}
_EITHER = {"MW": "mW", "MN": "mN", "MJ": "mJ", "MT": "mT", "MOHM": "mohm"}
"""Both milli and mega are in use."""


def recased(
    units: dict[str, str | None], settled: Collection[str], notes: list[str]
) -> dict[str, InputError]:
    """Restores the small letters in `units`, and returns the columns that leave them open."""
    written = {name: unit for name, unit in units.items() if unit and not stamp_form(unit)}
    # A time in S or MS shows that the writer has no small letters.
    lost = any(is_time(name) and unit in _MEANT for name, unit in written.items())
    refusals = {}
    for name, unit in written.items():
        if name in settled or (unit in ("S", "MS") and not is_time(name)):  # siemens
            continue
        if either := [word for word in _LETTERS.findall(unit) if word in _EITHER]:
            milli = unit.replace(either[0], _EITHER[either[0]])
            hint = f"the header is in capitals, so {unit} may be milli or mega; give --unit {name}="
            if lost:
                refusals[name] = InputError(f"{hint}{milli} or --unit {name}=M{milli[1:]}")
            else:
                notes.append(f"{hint}{milli} if it is milli")
            continue
        meant = _LETTERS.sub(lambda word: _MEANT.get(word[0], word[0]), unit)
        if meant != unit and (lost or unit != "M"):  # molar
            units[name] = meant
            notes.append(f"the header is in capitals; took the {unit} of {name} for {meant}")
    return refusals
