"""Writes a posterior as a SavedModel that needs only TensorFlow."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from bayesgan_tf.models.generators import GENERATION_BATCH_SIZE
from bayesgan_tf.models.novelty import compute_novelty
from bayesgan_tf.outputs import OutputDirectory
from bayesgan_tf.serving.posterior import Posterior


def export_posterior(posterior: Posterior, directory: Path) -> None:
    """Saves `generate` and `classify`, where the model has them, as methods and as signatures."""
    module, signatures = tf.Module(), {}
    if (generators := posterior.model.generators) is not None:
        scalar, generate_examples = tf.TensorSpec([], tf.int64), _create_generator(posterior)
        module.generate = generate = tf.function(
            lambda num_samples, seed=0: generate_examples(num_samples, seed, None),
            [scalar, scalar],
            autograph=False,
        )
        if generators.class_weights is not None:
            signature = [scalar, scalar, tf.TensorSpec([], tf.int32)]
            module.generate_class = tf.function(generate_examples, signature, autograph=False)
        signatures["generate"] = tf.function(
            lambda num_samples, seed: {"samples": generate(num_samples, seed)}, autograph=False
        ).get_concrete_function(*generate.input_signature)
    if posterior.model.is_classifier:
        module.classify = _create_classify_function(posterior)
        module.classes = tf.Variable(posterior.classes, trainable=False)
        signatures["classify"] = module.classify.get_concrete_function()
    module.weights = [
        variable for function in signatures.values() for variable in function.variables
    ]
    signatures["serving_default"] = signatures.get("classify") or signatures["generate"]

    with tempfile.TemporaryDirectory() as temporary_directory:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, temporary_directory, signatures, options)
        files = (
            (path.relative_to(temporary_directory).as_posix(), path.read_bytes())
            for path in Path(temporary_directory).rglob("*")
            if path.is_file()
        )
        OutputDirectory(directory).replace_contents(files, r"\w+\.pb|(variables|assets)/.+")


def _create_generator(posterior: Posterior) -> Callable[..., tf.Tensor]:
    generators, codec = posterior.model.require_generators(), posterior.codec

    def generate(num_samples: tf.Tensor, seed: tf.Tensor, label: tf.Tensor | None) -> tf.Tensor:
        def generate_batch(index: tf.Tensor) -> tf.Tensor:
            batch_seed, weights = tf.stack([seed, index]), generators.region_weights
            return codec.decode_tensor(generators.generate_batch(batch_seed, weights, label))

        indices, dtype = tf.range(-(-num_samples // GENERATION_BATCH_SIZE)), codec.tensor_spec.dtype
        batches = tf.map_fn(
            generate_batch, indices, parallel_iterations=1, fn_output_signature=dtype
        )
        return tf.reshape(batches, [-1, *codec.shape])[:num_samples]

    return generate


def _create_classify_function(posterior: Posterior) -> tf.types.experimental.PolymorphicFunction:
    @tf.function(input_signature=[posterior.codec.tensor_spec], autograph=False)
    def classify(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        model, values = posterior.model, posterior.codec.encode_tensor(examples)
        prediction = model.classify(values)
        novelty = compute_novelty(model.discriminators, posterior.novelty_statistics, values)
        names = tf.gather(posterior.classes, tf.argmax(prediction.probabilities, axis=-1))
        return prediction._asdict() | {"classes": names, "novelty": novelty}

    return classify
