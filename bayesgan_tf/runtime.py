"""Environment variables that TensorFlow reads when it is imported."""

import os
import sys


def enable_onednn() -> None:
    """Enables oneDNN's CPU kernels, unless the user has set the variable or it has been read.

    TensorFlow's own default leaves them off on processors with AVX2 alone.
    """
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def enable_gpu_memory_growth() -> None:
    """Stops TensorFlow from reserving all GPU memory, so that several runs can share a GPU."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
