from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="bayesgan-tf",
    version="0.1.0",
    description="Folded Hamiltonian Monte Carlo for Bayesian GANs, on TensorFlow",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    # The TPU build of TensorFlow stops at 3.13, and TensorFlow has no build for 3.15.
    python_requires=">=3.13,<3.15",
    # Installed as a top-level "gin", the configs would hide the gin library.
    packages=[
        *find_packages(include=["bayesgan_tf*"]),
        "bayesgan_tf.configs",
        "bayesgan_tf.configs.includes",
    ],
    package_dir={"bayesgan_tf.configs": "gin"},
    package_data={"": ["*.gin"]},
    entry_points={"console_scripts": ["bayesgan-tf = bayesgan_tf.cli:main"]},
    install_requires=[
        "absl-py>=2.5",
        "filelock>=4.7",
        "gin-config>=0.5,<0.6",
        "huggingface_hub>=2.9",
        "importlib_resources",  # TFDS imports it without declaring it.
        "keras>=3.16,<3.17",  # models/base.py and serialization.py use two private names.
        "matplotlib>=3.11",
        "numpy>=2.5,<2.6",  # TensorFlow 2.22 fails to import beside 2.6.
        "pillow>=13",
        "psutil>=7.2",
        "safetensors>=0.8",
        "scikit-learn>=1.10",
        "scipy>=1.18",
        "tensorboard>=2.20",
        "tensorflow>=2.20,<2.23",  # The tpu extra needs 2.20.
        "tensorflow-datasets>=4.9.10,<5",  # Older releases look for a bucket on every load.
        "tensorflow-gan==2.1.0",  # evaluation/tfgan.py runs two of its files.
        "tensorflow-probability>=0.25,<0.26",
        "tf-keras>=2.20,<2.23",  # TFP imports it, even beside Keras 3.
        "tqdm>=4.70",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]"],
        # This build lags TensorFlow's, and shares its files: tpu/README.md has the second step.
        "tpu": [
            "tensorflow-tpu==2.20.*",
            "tensorflow==2.20.*",
            "google-api-python-client",
            "oauth2client",
        ],
        "dev": ["arviz>=1", "mypy", "pytest", "pytest-xdist", "ruff"],
        "benchmarks": ["arviz>=1", "blackjax>=1.7", "timm", "torch"],
    },
)
