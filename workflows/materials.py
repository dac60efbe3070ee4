"""What a law's coefficients say about the material: speeds, diffusivities and losses."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..dec import Measurement
from ..inet.fit import Fit
from ..inet.functions import Monomial, arguments, is_affine, spell
from ..inet.terms import Column, expanded, written_out
from ..meshes.units import combine
from ..search.laws import Equation, Law, Quantity
from ..search.meaning import Units, with_error_bar

_ATTENUATION = "attenuation of the amplitude"


class Property(NamedTuple):
    """`of` takes the columns' coefficients, first axis first, with 1 for the lead's.

    It grows as the law's other side, to the `power`.
    """

    name: str
    title: str
    unit: str | None
    of: Callable[[np.ndarray], np.ndarray]
    power: float = 1.0


def properties(columns: Sequence[Column], data: Measurement) -> list[Property]:
    """The named ones, then the coefficient of each column that they leave out."""
    space, plain = data.space, [expanded(column, data.space) for column in columns]
    words = [{_word(m): weight for m, weight in each.items()} for each in plain]
    (lead, size), *rest = words[0].items()
    named, used = [], {0}
    own = len({jet.name for each in plain for m in each for jet in arguments(m)}) == 1
    if own and not rest and lead in ("t", "tt"):

        def weights(word: str) -> np.ndarray:
            return np.array([each.get(word, 0) for each in words]) / size

        tensor = np.array(
            [[weights("".join(sorted(a + b))) * (1 + (a == b)) / -2 for b in space] for a in space]
        )
        if tensor.any():
            named = _transport(tensor, weights("t") if lead == "tt" else None, data)
            used |= set(np.flatnonzero(tensor.any(axis=(0, 1)) | (weights("t") != 0)).tolist())
    written, units = written_out(columns, space), Units(columns, data, combine)
    first, scale = next(iter(written[0].items()))
    for j in sorted(set(range(len(columns))) - used):
        term, weight = next(iter(written[j].items()))
        name = re.sub(r"\W+", "_", spell(term.function)).strip("_")
        named.append(
            Property(
                f"coefficient_{name}",
                f"coefficient of {spell(term.function)} in {spell(first.function)}",
                units.of(first, term),
                lambda c, j=j, factor=-weight / scale: factor * c[j],
            )
        )
    return named


def _word(monomial: Monomial) -> str | Monomial:
    """The directions in which a linear term is differentiated."""
    return (
        monomial[0].argument.along
        if is_affine(monomial) and not monomial[0].argument.coordinate
        else monomial
    )


def _transport(tensor: np.ndarray, damping: np.ndarray | None, data: Measurement) -> list[Property]:
    """`tensor` and `damping` have the columns last. Diffusion has no `damping`."""
    length, time = data.axes[1].unit, data.axes[0].unit
    name, power = ("diffusivity", 1.0) if damping is None else ("speed", 0.5)
    title = name if damping is None else "wave speed"
    unit = combine([(length, 2 * power), (time, -1)])

    def matrices(c: np.ndarray) -> np.ndarray:
        return np.moveaxis(np.tensordot(tensor, np.nan_to_num(c), 1), (0, 1), (-2, -1))

    def positive(values: np.ndarray) -> np.ndarray:
        return np.where(values > 0, values, np.nan) ** power

    def mean(c: np.ndarray) -> np.ndarray:
        return positive(np.tensordot(np.trace(tensor), c, 1) / len(tensor))

    def direction(c: np.ndarray) -> np.ndarray:
        m = matrices(c)
        return np.degrees(np.arctan2(2 * m[..., 0, 1], m[..., 0, 0] - m[..., 1, 1]) / 2)

    found = [Property(name, title, unit, mean, power)]
    if len(data.axes[0]) == 1 and damping is not None:

        def wavenumber(c: np.ndarray) -> np.ndarray:
            return np.sqrt(1 + 1j * np.tensordot(damping, c, 1)) * (1 / mean(c))

        found = [
            Property(
                "wavenumber",
                "wavenumber",
                length and f"rad/{length}",
                lambda c: np.real(wavenumber(c)),
                -0.5,
            ),
            Property(
                "attenuation",
                _ATTENUATION,
                length and f"1/{length}",
                lambda c: np.imag(wavenumber(c)),
            ),
        ]
        return found[: 1 + int(damping.any())]
    if (tensor != np.eye(len(tensor))[..., None] * tensor[0, 0]).any():
        for kind, index in (("fast", -1), ("slow", 0)):
            found.append(
                Property(
                    f"{kind}_{name}",
                    f"{kind} {title}",
                    unit,
                    lambda c, index=index: positive(np.linalg.eigvalsh(matrices(c))[..., index]),
                )
            )
        if len(tensor) == 2:
            heading = f"fast direction, from {data.space[0]} towards {data.space[1]}"
            found.append(Property("fast_direction", heading, "deg", direction))
    if damping is not None and damping.any():
        found.append(
            Property(
                "attenuation",
                _ATTENUATION,
                length and f"1/{length}",
                lambda c: np.tensordot(damping, c, 1) / 2 / mean(c),
            )
        )
    return found


def with_tensors(laws: tuple[Law, ...]) -> tuple[Law, ...]:
    """The first law with its principal speeds or diffusivities, if it has different ones."""
    if not laws or not (fits := laws[0].solution.fits):
        return laws
    return replace(laws[0], equations=tuple(map(_with_tensor, laws[0].equations, fits))), *laws[1:]


def _with_tensor(equation: Equation, fit: Fit) -> Equation:
    data = fit.design.reading.observation.data
    if len(data.space) < 2 or data.network:
        return equation
    principal = [p for p in properties(fit.columns, data) if p.name.startswith(("fast", "slow"))]
    constants = [
        Quantity(
            p.title,
            *with_error_bar(lambda c, p=p: float(p.of(c)), fit.coefficients, fit.covariance),
            p.unit,
        )
        for p in principal
    ]
    if not constants or not np.isfinite([each.value + each.stderr for each in constants]).all():
        return equation
    kind = "wave" if "speed" in principal[0].name else "heat"
    name = equation.name or (
        f"anisotropic {kind} equation"
        if len(properties(fit.columns, data)) == 1 + len(principal)
        else None
    )
    return replace(equation, name=name, constants=(*equation.constants, *constants))
