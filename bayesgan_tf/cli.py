"""Trains a Bayesian GAN with Folded Hamiltonian Monte Carlo, then scores and uses it.

  python main.py --gin_file=gin/digits_fhmc.gin
  bayesgan-tf --gin_file=cifar10_fhmc.gin --gin_file=small.gin --data=my_images
  bayesgan-tf --init_from=DIR --data=other_images
  bayesgan-tf --mode=eval    --workdir=DIR [--num_samples=N]
  bayesgan-tf --mode=eval    --data=REAL --generated=SOURCE
  bayesgan-tf --mode=sample  --workdir=DIR --num_samples=N --out=x.npy | DIR
  bayesgan-tf --mode=predict --workdir=DIR --data=SOURCE --out=predictions.csv
  bayesgan-tf --mode=export  --workdir=DIR --out=DIR

Running a training command again resumes it. Add --verbosity=1 to see the traceback of an error.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from logging import getLogger
from pathlib import Path

from absl import app, flags, logging

from bayesgan_tf.allocator import retain_freed_memory
from bayesgan_tf.runtime import enable_gpu_memory_growth

# Each mode's required flags, and its optional flags.
_MODE_FLAGS = {
    "train": (
        "",
        "data init_from steps max_minutes num_samples seed strategy tpu allow_unused_params",
    ),
    "eval": ("", "data num_samples seed"),
    "sample": ("out", "num_samples region label seed"),
    "predict": ("data out", ""),
    "export": ("out", ""),
}
_COMMON_FLAGS = ("mode", "gin_file", "gin_param", "inception")

FLAGS = flags.FLAGS
flags.DEFINE_multi_string("gin_file", [], "A config. Later files override earlier ones.")
flags.DEFINE_multi_string("gin_param", [], "A binding, 'name.argument = value', after the files.")
flags.DEFINE_bool(
    "allow_unused_params", False, "Accept a --gin_param for something that this run does not use."
)
flags.DEFINE_string("workdir", None, "The run directory. By default, runs/<config name>.")
flags.DEFINE_string("init_from", None, "Start a new run from this run's networks and weights.")
flags.DEFINE_string("data", None, "A TFDS name, a directory of images, a .npy or a .npz.")
flags.DEFINE_integer("steps", None, "The step at which to stop. Schedules stay as they are.", 1)
flags.DEFINE_float("max_minutes", None, "Stop after training for this long.", 1e-9)
flags.DEFINE_integer(
    "seed", None, "Determines the weights, labels, batches and noise.", 0, 2**32 - 1
)
flags.DEFINE_enum(
    "strategy",
    "auto",
    ["auto", "one_device", "mirrored", "multi_worker", "tpu"],
    "The devices that train. auto follows --tpu, then TF_CONFIG, and else takes every local GPU.",
)
flags.DEFINE_string("tpu", None, "A Cloud TPU's name, or 'local' on a TPU VM.")
flags.DEFINE_enum("mode", "train", list(_MODE_FLAGS), "The command to run.")
flags.DEFINE_string(
    "inception",
    "tfgan",
    "The network for IS, FID and KID: tfgan, torchvision, a SavedModel, or none.",
)
flags.DEFINE_integer("num_samples", None, "The number of samples to write or to score.", 1)
flags.DEFINE_integer("region", None, "Sample from this one generator, not from the mixture.", 0)
flags.DEFINE_string("label", None, "Sample this one class, from a conditional run or a classifier.")
flags.DEFINE_string("generated", None, "With --mode=eval, examples to score against --data.")
flags.DEFINE_string("out", None, "The path of the samples, predictions or SavedModel.")


def main() -> None:
    """The `bayesgan-tf` command."""
    # absl's --help lists the flags of the script that was run, and this module is never that.
    if {"-h", "-help", "--help"} & set(sys.argv[1:]):
        print(f"{__doc__}\n{FLAGS.module_help(__name__).partition(':')[2].strip('\n')}")
        return
    retain_freed_memory()
    enable_gpu_memory_growth()
    app.run(run_main)


def run_main(argv: Sequence[str]) -> int:
    """Runs the parsed flags' command, and returns the exit status."""
    try:
        if len(argv) > 1:
            raise ValueError(f"Unexpected argument {argv[1]!r}. Flags look like --gin_file=FILE.")
        _check_flags()
        with _suppress_import_logs():
            from bayesgan_tf import commands
        commands.run_command(FLAGS.mode)
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Stopped.", file=sys.stderr)
        return 130
    except (ValueError, TypeError, OSError, SyntaxError, ImportError, FloatingPointError) as error:
        if logging.level_debug():
            raise
        print(f"Error: {_format_error(error)}", file=sys.stderr)
        return 1
    return 0


def _check_flags() -> None:
    """Rejects a missing flag, and a flag that the mode would ignore."""
    required, optional = (names.split() for names in _MODE_FLAGS[FLAGS.mode])
    if FLAGS.mode == "eval" and FLAGS.generated is not None:
        required, optional = ["data", "generated"], ["num_samples"]
    else:
        optional.append("workdir")
        is_resume = FLAGS.workdir and Path(FLAGS.workdir, "config.gin").expanduser().exists()
        if FLAGS.init_from == "":
            raise ValueError("--init_from is empty. Pass a run directory.")
        if FLAGS.mode == "train" and not (FLAGS.gin_file or FLAGS.init_from or is_resume):
            raise ValueError(
                "Pass --gin_file=FILE, --init_from=DIR, or the --workdir of a run to resume. See "
                "--help."
            )
        if not (FLAGS.gin_file or FLAGS.init_from):
            required.append("workdir")
    for flag in FLAGS.get_flags_for_module(__name__):
        if flag.name in required and not flag.value:
            raise ValueError(f"--mode={FLAGS.mode} needs --{flag.name}. See --help.")
        if flag.present and flag.name not in (*required, *optional, *_COMMON_FLAGS):
            raise ValueError(f"--{flag.name} has no effect in this command. See --help.")


@contextlib.contextmanager
def _suppress_import_logs() -> Iterator[None]:
    """Hides TensorFlow's import-time output, some of which no log level disables."""
    if logging.level_debug():
        yield
        return
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    logging.set_verbosity(logging.ERROR)
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
        getLogger("tensorflow").setLevel("ERROR")
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _format_error(error: Exception) -> str:
    """Returns one line, with any file position but without the call stack that gin appends."""
    text = str(error).split("\n  In call to configurable")[0]
    return " ".join(text.split())
