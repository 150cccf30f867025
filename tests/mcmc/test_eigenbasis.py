import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from bayesgan_tf.mcmc.eigenbasis import compute_rayleigh_quotients, refine_eigenbasis


def create_matrix(eigenvalues, seed):
    vectors = stats.ortho_group.rvs(len(eigenvalues), random_state=seed)
    return tf.constant(vectors * eigenvalues @ vectors.T, tf.float32)


@pytest.mark.parametrize(("size", "seed"), [(2, 0), (7, 1), (64, 2)])
def test_basis_stays_orthogonal_and_converges_to_the_eigenvectors(size, seed):
    eigenvalues = np.geomspace(1e-3, 1, size)
    matrix, basis = create_matrix(eigenvalues, seed), tf.eye(size)
    for _ in range(30):
        basis = refine_eigenbasis(matrix, basis)
        np.testing.assert_allclose(basis.numpy().T @ basis.numpy(), np.eye(size), atol=1e-4)
    quotients = compute_rayleigh_quotients(matrix, basis)
    np.testing.assert_allclose(np.sort(quotients), eigenvalues, rtol=1e-2)
    np.testing.assert_allclose(refine_eigenbasis(matrix, basis), basis, atol=1e-3)


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_degenerate_matrix_gives_an_orthogonal_basis(value):
    basis = refine_eigenbasis(tf.fill([5, 5], value), tf.eye(5)).numpy()
    np.testing.assert_allclose(basis.T @ basis, np.eye(5), atol=1e-4)
