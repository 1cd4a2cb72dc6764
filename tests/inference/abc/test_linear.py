import numpy as np
import pytest

from ppl.inference.abc import linear


@pytest.mark.parametrize("shape", [(9000, 60, 5), (70, 9000, 70), (0, 3, 2), (4, 0, 2)])
def test_blocks_make_up_the_product(shape):
    generator = np.random.default_rng(1)
    left, right = generator.normal(size=shape[:2]), generator.normal(size=shape[1:])
    assert np.allclose(linear.product(left, right), left @ right)


def test_whitening_skips_repeated_and_constant_columns():
    values = np.random.default_rng(1).normal(size=(200, 2)) * [1e-8, 1e8]
    values = np.column_stack([values[:, 0], 3 * values[:, 0], np.zeros(200), values.sum(axis=1)])
    assert np.allclose(np.cov(linear.whitened(values, np.full(200, 1 / 200)).T, bias=True), np.eye(2))
