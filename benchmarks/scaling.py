"""Times each interface on a job and on one ten times as large, start-up included.

    python benchmarks/scaling.py [CASE ...]

The data is random, and each run is a separate process.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measurement import MAIN_SCRIPT, measure_process
from PIL import Image

TARGET_CODE = """
import bayesgan_tf, numpy as np, tensorflow as tf, tensorflow_probability as tfp
scales = np.geomspace(0.1, 1, {size}, dtype="float32")
def compute_log_prob(x):
    first, second = (-0.5 * tf.reduce_sum(tf.square((x - mean) / scales), -1) for mean in (0, 3))
    return tf.reduce_logsumexp([first, second - 1], 0)
start = 3 * (np.arange({chains}, dtype="float32")[:, None] % 2) + 0 * scales
"""
SAMPLE_CODE = TARGET_CODE + "bayesgan_tf.sample(compute_log_prob, start)"
SAMPLE_CHAIN_CODE = (
    TARGET_CODE
    + """
tf.function(tfp.mcmc.sample_chain, jit_compile=True)(
    1000, tf.constant(start), kernel=bayesgan_tf.FHMCKernel(compute_log_prob),
    num_burnin_steps=1000, trace_fn=None, seed=[1, 2])
"""
)
FIT_CODE = """
import numpy as np, bayesgan_tf
x = np.random.default_rng(0).normal(size=({rows}, 30)).astype("float32")
from bayesgan_tf.models import mlp_discriminator, mlp_generator
generators = bayesgan_tf.GeneratorEnsemble(*mlp_generator([30], [128]))
discriminators = bayesgan_tf.DiscriminatorEnsemble(*mlp_discriminator([30], 1, [128]))
gan = bayesgan_tf.BayesianGAN(generators, discriminators)
gan.fit(x, batch_size=64, verbose=0)
"""


def prepare_image_case(count: int, directory: str) -> list[str]:
    (photos := Path(directory, "photos")).mkdir()
    random = np.random.default_rng(0)
    for index in range(count):
        Image.fromarray(random.integers(0, 256, (40, 40, 3), np.uint8)).save(
            photos / f"{index}.png"
        )
    return create_train_command(
        "cifar10_fhmc.gin", "--gin_file=small.gin", "--data=photos", "--steps=50"
    )


def prepare_region_case(count: int, _: str) -> list[str]:
    members = f"--gin_param=GeneratorEnsemble.num_members = {count}"
    return create_train_command("synthetic_fhmc.gin", members, "--steps=200")


def create_train_command(config: str, *flags: str) -> list[str]:
    return [MAIN_SCRIPT, f"--gin_file={config}", *flags, "--inception=none"]


# Each case's smaller size, and a function that returns Python's arguments for a size.
CASES = {
    "images": (10_000, prepare_image_case),
    "steps": (800, lambda n, _: create_train_command("digits_fhmc.gin", f"--steps={n}")),
    "regions": (10, prepare_region_case),
    "fit_rows": (20_000, lambda n, _: ["-c", FIT_CODE.format(rows=n)]),
    "sample_chains": (64, lambda n, _: ["-c", SAMPLE_CODE.format(size=20, chains=n)]),
    "sample_dimensions": (50, lambda n, _: ["-c", SAMPLE_CODE.format(size=n, chains=64)]),
    "sample_chain_chains": (64, lambda n, _: ["-c", SAMPLE_CHAIN_CODE.format(size=20, chains=n)]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    for name in parser.parse_args().cases:
        size, prepare_case = CASES[name]
        cells = []
        for count in size, 10 * size:
            with tempfile.TemporaryDirectory() as directory:
                seconds, peak_gigabytes = measure_process(prepare_case(count, directory), directory)
            cells.append(f"{count:,}: {seconds:.0f} s, {peak_gigabytes:.2f} GB")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
