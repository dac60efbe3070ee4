"""Discrete exterior calculus on NumPy and SciPy."""

from .cochain import Cochain
from .complex import CellComplex, ProductComplex
from .cubical import CubicalComplex
from .errors import FormTypeError, InputError
from .fields import Axis, Field, Measurement
from .forms import Form, FormType
from .mesh import Mesh
from .mixed import MixedComplex, mesh_complex
from .neighbourhoods import Neighbourhood
from .simplicial import SimplicialComplex
from .stencils import Stencils

__all__ = [
    "Axis",
    "CellComplex",
    "Cochain",
    "CubicalComplex",
    "Field",
    "Form",
    "FormType",
    "FormTypeError",
    "InputError",
    "Measurement",
    "Mesh",
    "MixedComplex",
    "Neighbourhood",
    "ProductComplex",
    "SimplicialComplex",
    "Stencils",
    "mesh_complex",
]
