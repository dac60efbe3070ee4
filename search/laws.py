"""Fitted laws as users read them: expanded terms, units, error bars and named constants."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from ..dec import Measurement
from ..inet.net import Net
from ..inet.terms import Column
from ..inet.unfolding import balances_of, monic

if TYPE_CHECKING:
    from ..inet.solution import Solution


@dataclass(frozen=True)
class FittedTerm:
    """`coefficient` ± `stderr`, in `unit` (None if the data has none), times `term`."""

    term: str
    coefficient: float
    stderr: float
    unit: str | None


@dataclass(frozen=True)
class Quantity:
    """A named constant."""

    name: str
    value: float
    stderr: float
    unit: str | None


@dataclass(frozen=True)
class Window:
    """A neighbourhood's extent on one axis, and the degree to which its rows are exact."""

    axis: str
    samples: int
    length: float
    unit: str | None
    degree: int


@dataclass(frozen=True)
class Equation:
    """Terms that sum to zero; the first is the leading time derivative.

    `unexplained` is the share of that term's power that is left on held-out data, and `noise` is
    the share that the noise alone accounts for. Large data fits runners-up only `on_sample`.
    """

    terms: tuple[FittedTerm, ...]
    name: str | None
    constants: tuple[Quantity, ...]
    unexplained: float
    noise: float
    neighbourhood: tuple[Window, ...]
    on_sample: bool = False

    def __getitem__(self, term: str) -> FittedTerm:
        return {each.term: each for each in self.terms}[term]

    def term_names(self) -> frozenset[str]:
        return frozenset(each.term for each in self.terms)


@dataclass(frozen=True)
class Law:
    """A fitted net: its equations, and the values of its unknowns.

    `standing` is "best", "rival" (fits as well), "refinement" (more terms) or "alternative".
    The user named the `unknowns` if the law was `typed`. `constants` belong to the whole system.
    If a map showed that the medium `varies`, the coefficients are only its averages.
    """

    equations: tuple[Equation, ...]
    solution: "Solution" = field(repr=False, compare=False)
    data: Measurement = field(repr=False, compare=False)
    standing: str = "best"
    unknowns: tuple[Quantity, ...] = ()
    constants: tuple[Quantity, ...] = ()
    curves: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    typed: bool = False
    varies: bool = False

    def __getitem__(self, name: str) -> Quantity:
        """An unknown or a constant."""
        own = [constant for equation in self.equations for constant in equation.constants]
        return {each.name: each for each in (*own, *self.constants, *self.unknowns)}[name]

    @property
    def net(self) -> Net:
        return self.solution.unfolding.net

    @property
    def unexplained(self) -> float:
        return max(equation.unexplained for equation in self.equations)

    def columns(self) -> list[Column]:
        """Each equation in conservation form, with numbers for unknowns and its lead first."""
        return [monic(self.solution.numeric(c)) for c in balances_of(self.solution.unfolding)]

    def sympy(self) -> list[Any]:
        """The fitted equations, as expressions that vanish. Learnt links keep their names."""
        from ..inet.symbolic import of_column

        return [of_column(column, self.data.space).expand() for column in self.solution.by_name()]

    def latex(self) -> list[str]:
        """Each equation, solved for its leading term."""
        from .typesetting import equation_latex

        return list(map(equation_latex, self.equations))

    def _repr_latex_(self) -> str:
        return "\n\n".join(f"$${line}$$" for line in self.latex())

    def simulate(self, data: Any = None, **options: Any) -> Any:
        """Run the law forward on `data`, or on its own, from `start` to `stop`."""
        from ..workflows.simulation import predict

        return predict(self, data, **options)

    def latent(self) -> Any:
        """The net's latent variables, such as momentum, torque and flux, as an xarray Dataset."""
        from ..workflows.latent import latent_fields

        return latent_fields(self)

    def to_dict(self) -> dict[str, Any]:
        return {
            "standing": self.standing,
            "typed": self.typed,
            "unexplained": self.unexplained,
            "equations": list(map(asdict, self.equations)),
            "unknowns": list(map(asdict, self.unknowns)),
            "constants": list(map(asdict, self.constants)),
            "curves": {name: curve.to_dict() for name, curve in self.curves.items()},
            "latex": self.latex(),
            "net": self.net.to_dict(),
        }
