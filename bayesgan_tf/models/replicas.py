"""The `tf.distribute` operations of a training step."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


def get_replica_count() -> int:
    return tf.distribute.get_strategy().num_replicas_in_sync


def get_replica_index() -> tf.Tensor:
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def draw_shard(
    draw: Callable[..., tf.Tensor], shape: Sequence[Any], seed: tf.Tensor, **settings: Any
) -> tf.Tensor:
    """Draws noise for the global batch, and returns this replica's rows, of shape `shape`.

    An example's noise is thus independent of the number of replicas.
    """
    noise = draw([get_replica_count(), *shape], seed, **settings)
    return noise[get_replica_index()]


def shard_batch(strategy: tf.distribute.Strategy, batch: Any) -> Any:
    """Splits a global batch into one equal shard for each replica, with static shapes."""
    shards = [tf.split(rows, strategy.num_replicas_in_sync) for rows in tf.nest.flatten(batch)]
    return strategy.experimental_distribute_values_from_function(
        lambda replica: tf.nest.pack_sequence_as(
            batch, [shard[replica.replica_id_in_sync_group] for shard in shards]
        )
    )


def average_over_replicas(values: Any, row_count: tf.Tensor) -> Any:
    """Averages the floats in a structure. Its integers (seeds, counters) are equal already.

    Each replica is weighted by its `row_count`, which may be 0 in an epoch's last batch.
    """
    if get_replica_count() == 1:
        return values
    leaves, weight = tf.nest.flatten(values), tf.cast(row_count, tf.float32)
    floats = [tf.math.multiply_no_nan(leaf, weight) for leaf in leaves if leaf.dtype.is_floating]
    total, *sums = tf.distribute.get_replica_context().all_reduce("sum", [weight, *floats])
    averaged = [sums.pop(0) / total if leaf.dtype.is_floating else leaf for leaf in leaves]
    return tf.nest.pack_sequence_as(values, averaged)
