import keras
import numpy as np
import tensorflow as tf
from helpers.gans import CLASSES, IMAGES, VECTORS, assert_same_state, create_mlp_gan, read_state

from bayesgan_tf import BayesianGAN, DiscriminatorEnsemble, GeneratorEnsemble, models
from bayesgan_tf.models.base import BayesianModel


def test_two_replicas_with_steps_per_execution_match_one_device(mirrored):
    likelihood = models.SemiSupervised(augment=models.Augment(noise=0.1), consistency=1.0)
    batches = tf.data.Dataset.from_tensor_slices((VECTORS, CLASSES)).batch(30)
    single = create_mlp_gan(likelihood, share_trunk=True)
    with mirrored.scope():
        double = create_mlp_gan(likelihood, share_trunk=True)
        double.compile(steps_per_execution=4)
    double.set_weights(single.get_weights())
    for gan in single, double:
        gan.fit(batches, shuffle=False, verbose=0)
    assert int(double.step) == 10
    assert_same_state(read_state(double), read_state(single), tolerance=1e-3)
    for variable in double.get_state_variables().values():
        np.testing.assert_array_equal(*mirrored.experimental_local_results(variable.value))


def test_empty_replica_in_the_last_batch_gives_finite_state(mirrored):
    shape = IMAGES.shape[1:]
    with mirrored.scope():
        gan = BayesianGAN(
            GeneratorEnsemble(*models.dcgan_generator(shape, [4, 4]), num_members=2),
            DiscriminatorEnsemble(*models.dcgan_discriminator(shape, 1, [4, 4]), num_members=1),
            num_generated=8,
        )
    gan.fit(IMAGES[:9], batch_size=8, verbose=0)
    assert int(gan.step) == 2 and all(
        np.isfinite(value).all() for value in read_state(gan).values()
    )


def test_subclass_without_gan_code_is_fitted_with_its_penalty():
    class Regression(BayesianModel):
        def __init__(self):
            super().__init__(num_examples=64, seed=0, name="regression")
            linear = keras.Sequential([keras.Input([1]), keras.layers.Dense(1, use_bias=False)])
            sampler = models.Sampler(1e-3, temperature=0, prior_variance=None, precondition=False)
            self.networks = DiscriminatorEnsemble(linear, num_members=2, sampler=sampler)
            self.create_loss_metrics()
            self.built = True

        def get_ensembles(self):
            return {"network": self.networks}

        def compute_log_likelihoods(self, draws, batch, seed):
            outputs = self.networks.run_networks(draws[0], batch[0]).logits
            return [-tf.reduce_mean(tf.square(outputs - batch[1]), axis=[1, 2])]

        def compute_penalties(self, draws, batch, seed):
            return [tf.square(draws[0].members.position[:, 0])]

    model, x = Regression(), np.ones((64, 1), np.float32)
    model.compile()
    model.fit(x, 3 * x, batch_size=1, verbose=0)
    np.testing.assert_allclose(model.networks.members.position, 1.5, 1e-3)
