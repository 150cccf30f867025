"""Describes the hardware, and selects its floating-point precision."""

import os
import shutil
from pathlib import Path

import tensorflow as tf

_POLICIES = {"float32": "float32", "bfloat16": "mixed_bfloat16"}


def has_accelerator() -> bool:
    """Whether there is a GPU or a TPU, locally or in the cluster that this process has joined."""
    return any(device.device_type in ("GPU", "TPU") for device in tf.config.list_logical_devices())


def describe_devices(strategy: tf.distribute.Strategy) -> str:
    """Names the devices that train, and any GPU that TensorFlow has failed to load."""
    count = strategy.num_replicas_in_sync
    if gpus := tf.config.get_visible_devices("GPU"):
        name = tf.config.experimental.get_device_details(gpus[0]).get("device_name", "unknown")
        return f"{count} GPU{'s' * (count > 1)} ({name})"
    if has_accelerator():
        return f"{count} accelerator cores"
    description = "the CPU" if count == 1 else f"{count} CPU devices"
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if shutil.which("nvidia-smi") and not (is_hidden or tf.config.list_physical_devices("GPU")):
        description += (
            ".\nThis machine has an NVIDIA driver, but TensorFlow cannot use a GPU. Install the "
            '".[gpu]" extra; --verbosity=1 shows the libraries that fail to load'
        )
    return description


def has_bfloat16() -> bool:
    """Whether the hardware implements bfloat16. Emulated, it is slower than float32."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = [tf.config.experimental.get_device_details(gpu) for gpu in gpus]
        return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)
    if has_accelerator():
        return True
    cpu_info = Path("/proc/cpuinfo")
    uses_onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0"
    return uses_onednn and cpu_info.exists() and "avx512_bf16" in cpu_info.read_text()


def resolve_dtype_policy(precision: str) -> str:
    """Returns the Keras policy for "auto", "float32" or "bfloat16". Weights are always float32."""
    if precision == "auto":
        precision = "bfloat16" if has_bfloat16() else "float32"
    if precision not in _POLICIES:
        raise ValueError(f"precision must be 'auto', 'float32' or 'bfloat16', not {precision!r}.")
    return _POLICIES[precision]
