import numpy as np
import pytest
from helpers.images import CENTERS, GRAY_LEVELS, create_gray_images, save_images
from helpers.runs import TINY_DCGAN, train_run


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A classifier of three gray levels, whose names need escaping. Its data is in ../data."""
    root = tmp_path_factory.mktemp("photos")
    for name, level in GRAY_LEVELS.items():
        save_images(root / "data/train" / name, create_gray_images(level, 10))
        save_images(root / "data/test" / name, create_gray_images(level, 100, seed=1))
    bindings = [f"load_data.source = {str(root / 'data')!r}", "step_size = 2e-3"]
    bindings += ["dcgan_discriminator.widths = [16, 16]", "dcgan_generator.width_scale = 4"]
    bindings += ["Sampler.num_warmup_steps = 1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(root))
        files = ["cifar10_fhmc.gin", "semi_supervised.gin"]
        train_run(root / "run", files, [*TINY_DCGAN, *bindings], steps=150)
    return root / "run"


@pytest.fixture(scope="session")
def vectors(tmp_path_factory):
    """A classifier of vectors with columns of very different scales. Its data is deleted."""
    root, y = tmp_path_factory.mktemp("vectors"), np.arange(200) % 2
    x = np.random.default_rng(0).normal(CENTERS[y], [1, 2e-4, 0])
    np.savez(root / "data.npz", x=x, y=y)
    bindings = [f"load_data.source = {str(root / 'data.npz')!r}", "mlp_generator.widths = [16]"]
    bindings += ["GeneratorEnsemble.num_members = 2", "step_size = 3e-3"]
    bindings += ["load_data.validation_size = 50"]
    train_run(root / "run", ["synthetic_fhmc.gin", "semi_supervised.gin"], bindings, steps=200)
    (root / "data.npz").unlink()
    return root / "run"
