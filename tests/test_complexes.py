import numpy as np
import pytest

from tonti.dec import Cochain, CubicalComplex, Form, FormTypeError, InputError, ProductComplex


def uneven_box(dimension):
    draw = np.random.default_rng(dimension)
    return CubicalComplex(*(np.cumsum(draw.uniform(0.5, 2, 3 + n)) for n in range(dimension)))


@pytest.fixture(params=[1, 2, 3, 4])
def box(request):
    return uneven_box(request.param)


def test_a_box_has_euler_characteristic_one(box):
    assert sum((-1) ** k * box.count(k) for k in range(box.dimension + 1)) == 1


@pytest.mark.parametrize("dimension", [2, 3, 4])
def test_d_twice_is_zero_on_both_complexes(dimension):
    box = uneven_box(dimension)
    for k in range(dimension - 1):
        assert (box.d(k + 1) @ box.d(k)).count_nonzero() == 0
        assert (box.dual_d(k + 1) @ box.dual_d(k)).count_nonzero() == 0


def test_star_twice_has_the_textbook_sign(box):
    n = box.dimension
    for k in range(n + 1):
        twice = (box.dual_star(n - k) @ box.star(k)).toarray()
        np.testing.assert_allclose(twice, (-1) ** (k * (n - k)) * np.eye(box.count(k)))


def test_each_family_of_cells_and_duals_fills_the_box(box):
    measure = np.prod([np.ptp(axis) for axis in box.coordinates])
    for k in range(box.dimension + 1):
        assert box.volumes(k) @ box.dual_volumes(k) == pytest.approx(measure * len(box.families(k)))


def test_circulation_of_a_rotation_is_twice_each_area():
    box = uneven_box(2)
    (_, y), (x, _) = (np.meshgrid(*box.centres(f), indexing="ij") for f in box.families(1))
    rotation = np.r_[-y.ravel(), x.ravel()] * box.volumes(1)
    np.testing.assert_allclose(box.d(1) @ rotation, 2 * box.volumes(2))


def test_laplacian_of_a_quadratic_is_exact_on_uneven_axes(box):
    points = np.meshgrid(*box.coordinates, indexing="ij")
    u = Cochain(box, Form(0), sum((n + 1) * x**2 for n, x in enumerate(points)).ravel())
    laplacian = u.d().star().d().star().values.reshape(points[0].shape)
    inner = laplacian[(slice(1, -1),) * box.dimension]
    np.testing.assert_allclose(inner, box.dimension * (box.dimension + 1))


def test_the_factors_of_a_product_commute():
    product = ProductComplex(uneven_box(2), CubicalComplex([0, 1, 3, 4]))
    kind = (Form(0), Form(0))
    u = Cochain(product, kind, np.random.default_rng(0).standard_normal(product.shape(kind)))
    np.testing.assert_allclose(u.d(0).d(1).values, u.d(1).d(0).values)
    np.testing.assert_allclose(u.d(1).values, np.diff(u.values, axis=1))
    np.testing.assert_allclose(product.d(kind, 0) @ u.values.ravel(), u.d(0).values.ravel())
    np.testing.assert_allclose(product.star(kind, 1) @ u.values.ravel(), u.star(1).values.ravel())


def test_mixing_types_names_both():
    box = uneven_box(2)
    u = Cochain(box, Form(0), np.ones(box.count(0)))
    with pytest.raises(FormTypeError, match="primal 0-form and a dual 2-form"):
        u + u.star()
    with pytest.raises(FormTypeError, match="no coboundary"):
        u.d().d().d()
    with pytest.raises(FormTypeError, match="shape"):
        Cochain(box, Form(1), u.values)
    with pytest.raises(InputError, match="increasing"):
        CubicalComplex([0, 2, 1])
