"""Regularizers that are subtracted from the log-likelihoods. Each returns `[discriminators]`."""

import keras
import tensorflow as tf

from bayesgan_tf.models.augment import Augment
from bayesgan_tf.models.context import StepContext
from bayesgan_tf.models.inputs import apply_weights
from bayesgan_tf.models.replicas import draw_shard, get_replica_index

_R1_STRIDE = 4  # R1 costs several passes, so it is estimated from every fourth example.


def compute_r1_penalty(context: StepContext) -> tf.Tensor:
    """The mean squared gradient norm at real examples (Mescheder et al., 2018)."""
    batch = context.batch.slice_rows(slice(None, None, _R1_STRIDE))
    squared_norms, averaging = _compute_squared_norms(context, batch.real)
    return tf.linalg.matvec(averaging, apply_weights(squared_norms, batch.real_weights))


def compute_r1_r2_penalty(context: StepContext) -> tf.Tensor:
    """The mean squared gradient norm at as many real as generated examples."""
    assert context.generated is not None
    batch = context.batch.slice_rows(slice(None, None, 2 * _R1_STRIDE))
    generated = tf.stop_gradient(context.generated[: tf.shape(batch.real)[0]])
    points = tf.concat([batch.real, generated], axis=0)
    squared_norms, averaging = _compute_squared_norms(context, points)
    if (weights := batch.real_weights) is not None:
        weights = tf.concat([weights, tf.ones(tf.shape(generated)[:1])], axis=0)
    return tf.linalg.matvec(averaging, apply_weights(squared_norms, weights))


def compute_lipschitz_penalty(context: StepContext) -> tf.Tensor:
    """The one-sided gradient penalty on real-generated interpolations (Gulrajani et al., 2017)."""
    real = context.batch.real
    count = tf.shape(real)[0]
    generated = tf.gather(context.generated, tf.range(count) % tf.shape(context.generated)[0])
    shape = [count] + [1] * (real.shape.rank - 1)
    fractions = draw_shard(tf.random.stateless_uniform, shape, tf.random.fold_in(context.seed, 0))
    interpolated = tf.stop_gradient(real + fractions * (generated - real))
    squared_norms, averaging = _compute_squared_norms(context, interpolated)
    excess = tf.square(tf.nn.relu(tf.sqrt(squared_norms + 1e-12) - 1))
    return tf.linalg.matvec(averaging, apply_weights(excess, context.batch.real_weights))


def compute_drift_penalty(context: StepContext) -> tf.Tensor:
    """The mean squared score of real examples (Karras et al., 2018)."""
    return context.average_real(tf.square(context.real_output.compute_real_logits()))


def compute_consistency_penalty(
    context: StepContext,
    distort: Augment,
    confidence: float | None,
    soft_labels: bool,
    averaged_labels: bool,
) -> tf.Tensor:
    """The cross-entropy of confident pseudo-labels on distorted examples (Sohn et al., 2020)."""
    if averaged_labels:
        assert context.run_mean_discriminators is not None
        teacher = context.run_mean_discriminators(context.batch.real)
    else:
        teacher = context.real_output
    probabilities = tf.reduce_mean(tf.nn.softmax(teacher.logits[..., :-1]), axis=0)
    confidences = tf.reduce_max(probabilities, axis=-1)
    is_confident = confidences > (tf.reduce_mean(confidences) if confidence is None else confidence)
    distorted = distort(context.batch.real, tf.random.fold_in(context.seed, 2))
    output = context.run_discriminators(distorted, update_buffers=False)
    if soft_labels:
        targets = tf.stop_gradient(tf.where(is_confident[:, None], probabilities, 0))
        log_probs = tf.reduce_sum(targets * tf.nn.log_softmax(output.logits[..., :-1]), axis=-1)
    else:
        pseudo_labels = tf.where(is_confident, tf.argmax(probabilities, axis=-1), -1)
        log_probs = output.compute_label_log_probs(pseudo_labels)
    return -context.average_real(log_probs)


def compute_feature_matching_penalty(context: StepContext) -> tf.Tensor:
    """The squared distance between real and generated mean features (Salimans et al., 2016).

    The generated mean is that of the whole mixture, so its regions remain free to differ.
    """
    distances = []
    features = context.real_output.features, context.generated_output.features
    for real, generated in zip(*features, strict=True):
        rows_last = keras.ops.moveaxis(tf.cast(real, tf.float32), 0, -1)
        real_mean = context.average_real(rows_last)
        generated_mean = tf.tensordot(context.generated_weights, tf.cast(generated, tf.float32), 1)
        distances.append(tf.reduce_mean(tf.square(real_mean - generated_mean)))
    return tf.stack(distances)


def _compute_squared_norms(context: StepContext, points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Assigns `points` to the discriminators round-robin, so that one backward pass serves all.

    The assignment continues across replicas, so that every discriminator gets points. Returns each
    point's squared gradient norm, `[n]`, and the matrix `[discriminators, n]` that averages each
    discriminator's own.
    """
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(points)
        logits = context.run_discriminators(points, update_buffers=False).compute_real_logits()
    count, member_count = tf.shape(points)[0], logits.shape[0]
    member_indices = (get_replica_index() * count + tf.range(count)) % member_count
    assignment = tf.one_hot(member_indices, member_count, axis=0)
    gradients = tape.gradient(logits, points, assignment)
    squared_norms = tf.reduce_sum(tf.square(gradients), axis=list(range(1, points.shape.rank)))
    return squared_norms, assignment * member_count / tf.cast(count, tf.float32)
