"""Discrete exterior calculus on NumPy and SciPy."""

from .calculus import de_rham, flat, from_staggered, interpolate, sharp, to_staggered, wedge
from .cochain import Cochain
from .complex import CellComplex, ProductComplex
from .cubical import CubicalComplex
from .errors import FormTypeError, InputError
from .exchange import from_pydec, to_pydec
from .fields import Axis, Field, Measurement
from .forms import Form, FormType
from .graph import Graph
from .hodge import Decomposition, harmonic_forms, hodge_decomposition, solve_laplacian, spectrum
from .linear import to_torch
from .mesh import Mesh
from .mixed import MixedComplex, mesh_complex
from .neighbourhoods import Neighbourhood
from .poisson import solve_poisson
from .simplicial import SimplicialComplex
from .stencils import Stencils

__all__ = [
    "Axis",
    "CellComplex",
    "Cochain",
    "CubicalComplex",
    "Decomposition",
    "Field",
    "Form",
    "FormType",
    "FormTypeError",
    "Graph",
    "InputError",
    "Measurement",
    "Mesh",
    "MixedComplex",
    "Neighbourhood",
    "ProductComplex",
    "SimplicialComplex",
    "Stencils",
    "de_rham",
    "flat",
    "from_pydec",
    "from_staggered",
    "harmonic_forms",
    "hodge_decomposition",
    "interpolate",
    "mesh_complex",
    "sharp",
    "solve_laplacian",
    "solve_poisson",
    "spectrum",
    "to_pydec",
    "to_staggered",
    "to_torch",
    "wedge",
]
