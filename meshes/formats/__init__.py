"""Meshes and mesh time series: read from files or objects, cleaned, and written back."""

from .model import MeshFile
from .reading import SUFFIXES, from_object, read_mesh
from .writing import write_mesh

__all__ = ["SUFFIXES", "MeshFile", "from_object", "read_mesh", "write_mesh"]
