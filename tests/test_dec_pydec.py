import sys
from types import SimpleNamespace

import numpy as np
import pytest
from dec_meshes import EVERY, assert_close, box, random_cochain
from scipy.spatial import ConvexHull

from tonti.dec import InputError, SimplicialComplex, from_pydec, to_pydec

pytestmark = pytest.mark.filterwarnings(
    "ignore::DeprecationWarning", "ignore::PendingDeprecationWarning"
)


@pytest.fixture
def pydec():
    module = pytest.importorskip("pydec")
    if not hasattr(module, "simplicial_complex"):
        pytest.skip("the installed pydec is not PyDEC")
    return module


def well_centred(name):
    """Nearly regular simplices: an icosahedron's surface, or the cones from its centre."""
    golden, draw = (1 + 5**0.5) / 2, np.random.default_rng(0)
    points = [np.roll([0, a, b * golden], i) for a in (-1, 1) for b in (-1, 1) for i in range(3)]
    points = draw.permutation(points + draw.uniform(-0.05, 0.05, (12, 3)))
    faces = ConvexHull(points).simplices
    if name == "surface":
        return SimplicialComplex(points, faces)
    return SimplicialComplex(np.r_[points, [[0, 0, 0]]], np.c_[faces, [12] * 20]).oriented()


@pytest.mark.parametrize("name", ["surface", "solid"])
def test_operators_match_pydec_on_well_centred_meshes(pydec, name):
    mesh = well_centred(name)
    theirs = to_pydec(mesh)
    for k in range(mesh.dimension + 1):
        assert_close(mesh.volumes(k), theirs[k].primal_volume)
        assert_close(mesh.star(k, "circumcentric"), theirs[k].star)
        if k < mesh.dimension:
            assert_close(mesh.d(k), theirs[k].d)


@pytest.mark.parametrize("name", ["sphere", "delaunay2", "delaunay3", "delaunay4"])
def test_galerkin_stars_match_pydec_on_any_mesh(pydec, monkeypatch, name):
    # Under NumPy 2.4 PyDEC needs its 1 x 1 products as numbers.
    monkeypatch.setattr("pydec.fem.innerproduct.inner", lambda a, b: np.inner(a, b).squeeze())
    given = EVERY[name]()
    # A spare coordinate keeps it from taking the volumes of flipped cells as negative.
    mesh = SimplicialComplex(np.pad(given.points, [(0, 0), (0, 1)]), given.cells)
    theirs = to_pydec(mesh)
    for k in range(mesh.dimension + 1):
        assert_close(mesh.star(k, "galerkin"), pydec.whitney_innerproduct(theirs, k), 1e-8)


@pytest.mark.parametrize("name", ["surface", "solid"])
def test_cochains_go_there_and_back(pydec, name):
    mesh = well_centred(name)
    form = random_cochain(mesh, 1)
    dual = from_pydec(pydec.star(pydec.d(to_pydec(form))), mesh)
    assert_close((dual - form.d().star(kind="circumcentric")).values, 0)
    assert to_pydec(dual).is_primal is False
    assert_close(from_pydec(to_pydec(dual)).values, dual.values)
    assert_close(from_pydec(to_pydec(mesh)).points, mesh.points)


def test_the_wrong_package_and_the_wrong_complex_are_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydec", SimpleNamespace())
    with pytest.raises(ImportError, match="hirani/pydec"):
        to_pydec(box("triangle", 1))
    with pytest.raises(InputError, match="only a simplicial"):
        to_pydec(box("quad", 1))
    with pytest.raises(InputError, match="no PyDEC"):
        from_pydec([1, 2])
