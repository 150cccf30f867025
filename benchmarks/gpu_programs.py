"""Compiles exported programs once, and runs them concurrently on one GPU."""

import functools
import lzma
from pathlib import Path
from typing import Any

# Autotuning takes longer than a run, and is unreliable while other runs share the GPU.
COMPILER_OPTIONS = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


class Executor:
    """Runs programs through its own PJRT client, whose stream overlaps with the others'."""

    def __init__(self) -> None:
        import jax
        from jaxlib import xla_client

        jax.config.update("jax_enable_x64", True)
        self.client = jax.devices()[0].client
        if self.client.platform == "gpu":
            self.client = xla_client.make_c_api_client("cuda", {"preallocate": False})
        self.device = self.client.devices()[0]
        self.put_arrays = functools.partial(jax.device_put, device=self.device)
        self.load_program = functools.cache(self._load_program)

    def compile_program(self, path: Path) -> bytes:
        """Returns the executable of a compressed StableHLO file, for any executor to load."""
        text = lzma.decompress(path.read_bytes()).decode()
        return self.client.compile_and_load(text, [self.device], _create_options()).serialize()

    def _load_program(self, executable: bytes) -> Any:
        return self.client.deserialize_executable(executable, [self.device], _create_options())


def _create_options() -> Any:
    from jax.extend.backend import get_compile_options

    return get_compile_options(1, 1, env_options_overrides=dict(COMPILER_OPTIONS))
