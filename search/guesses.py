"""Laws that are tried outside the search: to tell a solver's scheme, or why no law was exact."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.polynomial import Polynomial

from ..dec import Field, InputError, Measurement
from ..inet.fit import Fit
from ..inet.parse import parse_law
from ..inet.problem import Problem
from ..inet.refit import fit_law
from ..inet.scale import Choices
from ..inet.terms import Column
from ..inet.unfolding import columns

_FAR_BETTER = 0.1
_MOST_LEFT = 0.01
"""A guess that was not ranked against other laws must explain nearly everything."""
_VARYING = "unknown1*lap({u}) + unknown2*lap({u}**2) + unknown3*lap({u}**3)"


def diffusion(data: Measurement, field: str, varying: bool) -> list[Column]:
    """Diffusion with a source: enough to tell a solver's scheme where accurate rows find no law."""
    flux = _VARYING if varying else "unknown1*lap({u})"
    return _columns(f"{field}_t = unknown0*{field} + {flux.format(u=field)}", data)


def likely_causes(data: Measurement, fits: Sequence[Fit]) -> Iterator[str]:
    """Notes on common kinds of solver output that explain one field far better than `fits` do."""
    if data.sites is None or len(data.fields) > 1:
        return
    left = min((fit.share - fit.noise_share for fit in fits if fit.explains), default=1.0)
    most = min(_FAR_BETTER * left, _MOST_LEFT)
    for cause in (_revolution, _varying_diffusivity):
        with suppress(InputError):
            if note := cause(data, most):
                yield note
                return


def _varying_diffusivity(data: Measurement, most: float) -> str | None:
    (field,) = data.fields
    u = field.name
    fit = _tried(f"{u}_t = {_VARYING.format(u=u)}", f"{u}_t = unknown1*lap({u})", data, most)
    if fit is None:
        return None
    ends = np.array([np.nanmin(field.values), np.nanmax(field.values)])
    first, last = Polynomial([0, *fit.coefficients[1:]]).deriv()(ends)
    if min(first, last) <= 0:
        return None
    return (
        f"the conductivity seems to depend on {u}: {u}_t = a*lap({u}) + b*lap({u}**2) + "
        f"c*lap({u}**3) leaves {_percent(fit)} unexplained, with a diffusivity of about "
        f"{first:.2g} at {u} = {ends[0]:.4g} and {last:.2g} at {ends[1]:.4g}"
    )


def _revolution(data: Measurement, most: float) -> str | None:
    """About the axis r = 0, r times the Laplacian of u is the plane's lap(r u) - u_r."""
    (field,), sites = data.fields, data.sites
    if sites is None or not sites.flat or sites.mesh.dimension > 2:
        return None
    for r, radii in zip(sites.name, sites.points.T, strict=True):
        if radii.min() < -1e-6 * radii.max():
            continue
        both = replace(data, fields=(Field("u", field.values), Field("w", radii * field.values)))
        for order in ("t", "tt"):
            law, plain = f"w_{order} = a*(lap(w) - u_{r})", f"u_{order} = a*lap(u)"
            if fit := _tried(law, plain, both, most):
                u = field.name
                return (
                    f"the data may be axisymmetric, with {r} as the radius: {u}_{order} = "
                    f"{fit.coefficients[1]:.3g} (lap({u}) + {u}_{r}/{r}) "
                    f"leaves {_percent(fit)} unexplained"
                )
    return None


def _tried(law: str, plain: str, data: Measurement, most: float) -> Fit | None:
    """The fit of a law, if it leaves under `most` and its `plain` form does far worse."""
    problem = Problem(data, Choices(), [2, 2])
    fit = fit_law(problem, _columns(law, data))
    if not fit.explains or fit.set_aside or max(fit.share - fit.noise_share, 0) >= most:
        return None
    return fit if fit.share < _FAR_BETTER * fit_law(problem, _columns(plain, data)).share else None


def _columns(law: str, data: Measurement) -> list[Column]:
    """The known part, then the columns of the unknowns in the order of their names."""
    (by_unknown,) = columns(parse_law(law, [field.name for field in data.fields], data.space))
    return [by_unknown[key] for key in sorted(by_unknown)]


def _percent(fit: Fit) -> str:
    return f"{100 * fit.share:.2g}%"
