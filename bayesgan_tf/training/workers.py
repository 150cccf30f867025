"""Chooses the distribution strategy, and synchronizes the processes of a multi-host job."""

import os

import numpy as np
import tensorflow as tf

from bayesgan_tf.models.base import BayesianModel


def choose_strategy(name: str = "auto", tpu: str | None = None) -> tf.distribute.Strategy:
    """Returns the strategy for `--strategy` and `--tpu`. Call it before any TF operation."""
    gpus = tf.config.get_visible_devices("GPU")
    if name == "auto":
        local = "mirrored" if len(gpus) > 1 else "one_device"
        name = "tpu" if tpu else "multi_worker" if os.environ.get("TF_CONFIG") else local
    if tpu and name != "tpu":
        raise ValueError(f"--tpu has no effect with --strategy={name}.")
    if name == "tpu":
        return _create_tpu_strategy(tpu or "local")
    if name == "multi_worker":
        return _create_multi_worker_strategy()
    if name == "mirrored":
        return tf.distribute.MirroredStrategy(
            tf.config.list_logical_devices("GPU" if gpus else "CPU")
        )
    return tf.distribute.get_strategy()


def _create_tpu_strategy(name: str) -> tf.distribute.Strategy:
    """Any name but "local" or a grpc:// address is looked up through the cloud's metadata."""
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver(name)
    try:
        # This process reads the data and writes the run directory, so it is the default device.
        tf.config.experimental_connect_to_cluster(resolver, make_master_device_default=False)
        tf.tpu.experimental.initialize_tpu_system(resolver)
    except tf.errors.OpError as error:
        raise OSError(f"Cannot start the TPU {name!r}; see tpu/README.md. {error}") from error
    return tf.distribute.TPUStrategy(resolver)


def _create_multi_worker_strategy() -> tf.distribute.Strategy:
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        resolver.cluster_spec().task_address(resolver.task_type, resolver.task_id)
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(
            "Several workers need TF_CONFIG, such as "
            '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'
            f". {error}"
        ) from error
    return tf.distribute.MultiWorkerMirroredStrategy(resolver)


class Workers:
    """The processes that share a strategy. Each must make the same calls, in the same order."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.is_multi_worker = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.is_chief = not self.is_multi_worker or strategy.extended.should_checkpoint

    def reduce_any(self, *flags: bool) -> list[bool]:
        """Returns whether each flag is set in any process. It blocks until all have called it."""
        if not self.is_multi_worker:
            return list(flags)
        values = np.array(flags, np.float32)
        return (self._sum_replicas(values, values) > 0).tolist()

    def broadcast_state(self, model: BayesianModel, digest: bytes) -> None:
        """Assigns the chief's state in every process. All must pass the same settings `digest`."""
        if not self.is_multi_worker:
            return
        local_digest = np.frombuffer(digest, np.uint8).astype(np.float32)
        if self.reduce_any((self._broadcast_array(local_digest) != local_digest).any())[0]:
            raise ValueError("The workers differ in their config, their flags or their data.")
        for variable in model.get_state_variables().values():
            variable.assign(self._broadcast_array(variable.numpy()))

    def _broadcast_array(self, array: np.ndarray) -> np.ndarray:
        return self._sum_replicas(array, np.zeros_like(array))

    def _sum_replicas(self, first: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Sums over all replicas, of which the chief has the first."""
        parts = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant(others if replica.replica_id_in_sync_group else first)
        )
        return self.strategy.reduce("sum", parts, axis=None).numpy()
