import numpy as np
from helpers.images import CENTERS
from helpers.runs import run_command
from PIL import Image

import bayesgan_tf


class TestSample:
    def test_pngs_array_and_generate_are_equal_for_one_seed(self, photos, tmp_path):
        flags = "--mode=sample", f"--workdir={photos}", "--seed=4"
        assert run_command(*flags, "--num_samples=300", f"--out={tmp_path / 'x.npy'}") == 0
        for count in 9, 5:
            assert run_command(*flags, f"--num_samples={count}", f"--out={tmp_path / 'pngs'}") == 0
        array, posterior = np.load(tmp_path / "x.npy"), bayesgan_tf.load(photos)
        assert (array.shape, array.dtype) == ((300, 12, 12, 3), np.uint8)
        np.testing.assert_array_equal(
            [*map(Image.open, sorted(tmp_path.glob("*/*.png")))], array[:5]
        )
        np.testing.assert_array_equal(posterior.generate(300, seed=4), array)
        assert len(np.unique(array, axis=0)) == 300
        for other in posterior.generate(300, seed=5), posterior.generate(300, seed=4, region=1):
            assert (other != array).any()

    def test_label_selects_a_class(self, vectors, tmp_path, capsys):
        flags = "--mode=sample", f"--workdir={vectors}", f"--out={tmp_path / 'x.npy'}"
        posterior = bayesgan_tf.load(vectors)
        for label in 0, 1:
            assert run_command(*flags, f"--label={label}") == 0
            samples = np.load(tmp_path / "x.npy")
            np.testing.assert_array_equal(posterior.generate(100, label=label), samples)
            assert np.mean(np.abs(samples[:, :1] - CENTERS[:, 0]).argmin(axis=1) == label) > 0.9
        assert run_command(*flags, "--label=cat") == 1
        assert "'cat' is not a class: 0, 1." in capsys.readouterr().err

    def test_vectors_are_in_the_data_units(self, vectors, tmp_path):
        assert (
            run_command("--mode=sample", f"--workdir={vectors}", f"--out={tmp_path / 'x.npy'}") == 0
        )
        np.testing.assert_allclose(np.load(tmp_path / "x.npy").mean(0), CENTERS.mean(0), 0.005, 0.5)
