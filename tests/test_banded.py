"""Products with stencils, by chunks and by runs of chunks, against SciPy's sparse matrices."""

import numpy as np
import pytest
import torch

from tonti.dec import Stencils
from tonti.inet.banded import Banded
from tonti.inet.kronecker import contract, spread

STARTS = {
    "short": np.arange(0, 40, 3),
    "long": np.arange(2, 60_000, 7),
    "long, with a gap": np.r_[0:20_000:5, 23_001:40_000:5],
    "apart": np.arange(0, 50_000, 31),
    "crowded at the ends": np.arange(-9, 12_000).clip(0, 11_990),
}


@pytest.fixture(params=STARTS)
def stencils(request):
    starts, patterns = STARTS[request.param], np.random.default_rng(0).normal(size=(3, 1, 19))
    return Stencils(int(starts[-1]) + 23, starts, patterns, np.zeros(len(starts), int))


@pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 1), (1, 3), (2, 3)])
def test_products_match_the_sparse_matrix(stencils, before, after):
    draw, banded = np.random.default_rng(1), Banded(stencils)
    samples = draw.normal(size=(before, stencils.size, after))
    rows = draw.normal(size=(before, len(stencils), after))
    mixed = 2 * stencils.matrix(0) - stencils.matrix(2)
    image = banded.apply(torch.from_numpy(samples), 1, 1).numpy()
    np.testing.assert_allclose(image, [stencils.matrix(1) @ each for each in samples], atol=1e-12)
    given = torch.from_numpy(rows)
    for image in (
        banded.mix_transposed(given, {0: 2.0, 2: -1.0}, 1),
        banded.apply_transposed({0: 2 * given, 2: -given}, 1),
    ):
        np.testing.assert_allclose(image.numpy(), [mixed.T @ each for each in rows], atol=1e-12)


def test_energy_is_the_sum_down_each_column(stencils):
    expected = (stencils.matrix(0) * stencils.matrix(2)).sum(axis=0)
    np.testing.assert_allclose(stencils.energy(0, 2), expected, atol=1e-12)


@pytest.mark.parametrize("time_stride", [1, 4])
@pytest.mark.parametrize("batch", [(), (2,)])
def test_products_on_several_axes_match_the_kronecker_product(time_stride, batch):
    draw, shape, choices = np.random.default_rng(2), (30, 9, 41), [(0, 1, 1), (1, 0, 1), (1, 1, 0)]
    starts = [np.arange(0, n - 4, s) for n, s in zip(shape, (time_stride, 2, 1), strict=True)]
    factors = [
        Stencils(size, own, draw.normal(size=(2, len(own), 5)), np.arange(len(own)))
        for size, own in zip(shape, starts, strict=True)
    ]
    axes, samples = list(map(Banded, factors)), draw.normal(size=(*batch, *shape))
    rows, total = draw.normal(size=(*batch, *map(len, starts))), 0
    images = contract(torch.from_numpy(samples), axes, choices)
    for weight, layers in enumerate(choices, 1):
        matrices = [f.matrix(k).toarray() for f, k in zip(factors, layers, strict=True)]
        expected = np.einsum("it,jy,kx,...tyx->...ijk", *matrices, samples, optimize=True)
        np.testing.assert_allclose(images[layers], expected, atol=1e-11)
        total += weight * np.einsum("it,jy,kx,...ijk->...tyx", *matrices, rows, optimize=True)
    image = spread(torch.from_numpy(rows), axes, dict(zip(choices, (1, 2, 3), strict=True)))
    np.testing.assert_allclose(image, total, atol=1e-10)
