"""`discover` and `fit`: from data to a result."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from inspect import signature
from types import SimpleNamespace
from typing import Any, Unpack

from ..dec import Measurement
from ..dec.stored import BLOCK_SAMPLES
from ..inet.scale import Choices, FormName
from ..meshes.sources import Reading
from .bands import GivenBand
from .nets import GivenLaw
from .origin import origin_of
from .result import Result
from .running import Progress, Scored, quiet
from .scans import Scan
from .searching import search_laws
from .streaming import Job, Streaming


def discover(
    data: Any,
    *,
    region: str | int | None = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    map: bool = False,
    band: GivenBand = None,
    mask: Any = None,
    block: int = BLOCK_SAMPLES,
    scheduler: Any = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Search for the laws that the fields obey, and say how far the data supports them.

    `data`, `fields`, `axes`, `spacing` and `values` are as for `read`. `region` is a material of a
    mesh, or "all" for each in turn. `form`, `window` (samples, on all axes or by name) and `degree`
    (of the polynomial correction) override the automatic choice. `progress` is called with a
    phrase at each stage.

    `map` lets the coefficients vary in space. `band` keeps a range of frequencies, such as
    "100kHz:300kHz". `mask` leaves out discs or boxes, such as "x=5mm,y=0mm,r=3mm", or the points
    that a Boolean array marks.

    A grid of more than three times `block` samples is read and fitted block by block, on the
    workers of a Dask `scheduler` (an address or a Client) if one is given. `device` is torch's.
    """
    return _solved(discover, _searched, locals())


def fit(
    data: Any,
    law: GivenLaw,
    *,
    links: Mapping[str, Any] | None = None,
    start: Mapping[str, float] | None = None,
    region: str | int | None = None,
    form: FormName = "integral",
    window: int | Mapping[str, int] | None = None,
    degree: int | None = None,
    map: bool = False,
    band: GivenBand = None,
    mask: Any = None,
    block: int = BLOCK_SAMPLES,
    scheduler: Any = None,
    device: str = "cpu",
    progress: Progress | None = None,
    **reading: Unpack[Reading],
) -> Result:
    """Fit a stock law such as "wave", equations such as "q_tt = -a*q + c", a diagram or a net.

    `links` gives each named function in the law a form: a formula or a list of them in x, "spline",
    "network" or a torch module. `start` has first values for unknowns inside functions.
    The other arguments are as for `discover`.
    """
    job = partial(Scan.fitted, law=law, links=links or {}, start=start or {})
    return _solved(fit, job, locals())


def _searched(scan: Scan, data: Measurement) -> Scored:
    return scan.searched(data, partial(search_laws, progress=scan.progress))


def _solved(function: Callable[..., Result], job: Job, arguments: Mapping[str, Any]) -> Result:
    given = SimpleNamespace(**arguments)
    origin = origin_of(function.__name__, given.data, given_options(function, arguments))
    choices = Choices(given.form, given.window, given.degree)
    scan = Scan(choices, given.map, given.band, given.mask, given.progress or quiet)
    links = arguments.get("links") or {}
    streaming = Streaming(
        scan, given.block, given.scheduler, given.device, links, function is discover
    )
    return replace(streaming.run(job, given.data, given.reading, given.region), origin=origin)


def given_options(function: Callable[..., Result], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The options of a call that are not at their defaults."""
    defaults = {name: each.default for name, each in signature(function).parameters.items()}
    own = {name: arguments[name] for name in defaults if name not in ("data", "reading")}
    plain = {
        n
        for n, value in own.items()
        if isinstance(value, str | int | float) and value == defaults[n]
    }
    return {name: value for name, value in own.items() if name not in plain} | arguments["reading"]
