"""The law that a comparison or a simulation starts from."""

from collections.abc import Mapping
from typing import Any

from ..dec import InputError
from .discovery import discover, fit
from .nets import GivenLaw
from .result import Result
from .running import Progress


def first_result(
    data: Any,
    law: GivenLaw | None,
    region: str | int | None,
    progress: Progress,
    options: Mapping[str, Any],
) -> Result:
    """The fit of `law`, or without one the search's result; it has at least one law."""
    if region == "all":
        raise InputError("choose one region at a time")
    if law is not None:
        return fit(data, law, region=region, progress=progress, **options)
    result = discover(data, region=region, progress=progress, **options)
    if not result.laws:
        raise InputError("no law explains this data; name one with --law")
    return result
