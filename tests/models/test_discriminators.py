import keras
import numpy as np

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, models


def test_uncertainty_is_the_mutual_information():
    linear = keras.Sequential([keras.Input([1]), keras.layers.Dense(3)])
    gan = BayesianGAN(
        None, DiscriminatorEnsemble(linear, num_members=2, spread=0), models.SemiSupervised()
    )
    # At 0 both members predict 0.5; at 1 each predicts a different class with certainty.
    opposed = np.float32([[40, 0, 0, 0, 0, 0], [0, 40, 0, 0, 0, 0]])
    for name in "mixture.means", "position":
        gan.get_state_variables()[f"discriminator/members/{name}"].assign(opposed)
    probabilities, uncertainty = gan.classify_batches([x := np.float32([[0], [1]])])
    np.testing.assert_allclose(probabilities, 0.5, atol=1e-6)
    np.testing.assert_allclose(uncertainty, [0, np.log(2)], atol=1e-6)
    one = gan.classify_batches([x], averaged=False).probabilities
    np.testing.assert_allclose(one, [[0.5, 0.5], [1, 0]], atol=1e-6)
