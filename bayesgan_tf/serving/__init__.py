"""Uses a trained posterior: samples, predictions and exports, in the data's own units."""

from bayesgan_tf.serving.posterior import Posterior, load

__all__ = ["Posterior", "load"]
