"""Stock laws of several variables, declared as diagrams."""

from typing import NamedTuple


class StockNet(NamedTuple):
    title: str
    diagram: str


_SECOND_ORDER_NETWORK = """
measured {0}: points, instants
rate = dt({0})
{1} = star(-{4}*d({0}))
{2}: dual faces, dual intervals
{2} = -{5}*d(rate)
dt(star({3}*rate)) + d({1} + {2}) = 0
each: {3}, {4}, {5}
"""

LIBRARY = {
    "rc": StockNet(
        "RC network",
        """
        measured V: points, instants
        charge: dual cells, dual instants
        charge = C*V
        current = star(-G*d(V))
        dt(charge) + d(current) = 0
        each: C, G
        """,
    ),
    "rlc": StockNet(
        "RLC network", _SECOND_ORDER_NETWORK.format("V", "inductive", "resistive", "C", "Linv", "G")
    ),
    "spring-mass": StockNet(
        "spring-mass network", _SECOND_ORDER_NETWORK.format("u", "force", "drag", "m", "k", "b")
    ),
    "darcy": StockNet(
        "Darcy flow",
        """
        measured p: points, instants
        measured q: dual faces, dual intervals
        content: dual cells, dual instants
        content = S*p
        dt(content) + d(q) = 0
        q = star(-K*d(p))
        """,
    ),
    "acoustics": StockNet(
        "acoustics",
        """
        measured p: points, dual intervals
        measured v: dual faces, intervals
        compression = star(p/K)
        momentum = star(rho*v)
        dt(compression) + d(v) = 0
        dt(momentum) + d(p) = 0
        """,
    ),
    "elasticity": StockNet(
        "linear elasticity",
        """
        measured u: points, instants, vector
        gradient = d(u)
        stress: dual faces, dual intervals, vector
        stress[i, j] = mu*(gradient[i, j] + gradient[j, i])
        stress[i, i] += lam*gradient[k, k]
        momentum = star(rho*dt(u))
        dt(momentum) = d(stress)
        """,
    ),
    "maxwell": StockNet(
        "Maxwell's equations",
        """
        measured E: edges, intervals
        measured B: faces, instants
        D = star(eps*E)
        H = star(B/mu)
        dt(D) = d(H)
        dt(B) + d(E) = 0
        """,
    ),
    "maxwell-h": StockNet(
        "Maxwell's equations",
        """
        measured E: edges, intervals
        measured H: dual edges, dual intervals
        D = star(eps*E)
        B = star(mu*H)
        dt(D) = d(H)
        dt(B) + d(E) = 0
        """,
    ),
    "maxwell-spacetime": StockNet(
        "Maxwell's equations",
        """
        spaces: xyzt
        speed: c
        measured F: faces, xt=Ex, yt=Ey, zt=Ez, yz=Bx, xz=-By, xy=Bz
        d(star(F)) = 0
        d(F) = 0
        """,
    ),
}
