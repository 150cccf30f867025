"""Writes a run's metrics.jsonl, TensorBoard events and sample plots."""

from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from bayesgan_tf.data import ImageCodec
from bayesgan_tf.evaluation import plots
from bayesgan_tf.persistence.run_directory import RunDirectory
from bayesgan_tf.training.experiment import Experiment

_GRID_COLUMNS = 12
_SCATTER_POINTS = 3000


class Reporter:
    """Writes one row of metrics at a time, and sample plots on request."""

    def __init__(self, experiment: Experiment, directory: RunDirectory) -> None:
        self.experiment, self.model, self.directory = experiment, experiment.model, directory
        self._writer = tf.summary.create_file_writer(str(directory.path))
        self._ensembles = self.model.get_ensembles()
        self._move_counts = {name: self._count_moves(name) for name in self._ensembles}

    def log_metrics(self, step: int, values: dict[str, Any]) -> None:
        """Records `values` with the samplers' state. Rates cover the steps since the last row."""
        row: dict[str, Any] = dict(values)
        for name in self._ensembles:
            row |= {f"{name}_{key}": value for key, value in self._read_sampler_state(name).items()}
        if self.model.augment is not None:
            row["augment_probability"] = float(self.model.augment.probability)
        self.directory.append_metrics({"step": step} | row)
        with self._writer.as_default(step):
            for key, value in row.items():
                ensemble, _, metric = key.partition("_")
                if isinstance(value, list):
                    for region, weight in enumerate(value):
                        tf.summary.scalar(f"{metric}/{ensemble}_{region}", weight)
                elif isinstance(value, dict):
                    for class_name, score in value.items():
                        if score is not None:
                            tf.summary.scalar(f"{key}/{class_name}", score)
                else:
                    tf.summary.scalar(
                        f"{metric}/{ensemble}" if ensemble in self._ensembles else key, value
                    )
        self._writer.flush()

    def write_samples(self, step: int) -> None:
        """Plots each generator's outputs for fixed latents, which are the same at every step."""
        if self.model.generators is None:
            return
        image = self._plot_samples()
        outputs, name = self.directory.outputs, f"samples/step_{step:09d}.png"
        if not outputs.is_foreign(name):
            with outputs.open_file(name) as file:
                image.save(file, "PNG")
        with self._writer.as_default(step):
            tf.summary.image("samples", np.asarray(image)[None])

    def close(self) -> None:
        self._writer.close()

    def _plot_samples(self) -> Image.Image:
        generators, dataset = self.model.generators, self.experiment.dataset
        has_images = isinstance(dataset.codec, ImageCodec)
        assert generators is not None
        count = _GRID_COLUMNS if has_images else _SCATTER_POINTS
        latents = np.random.default_rng(0).normal(size=[count, *generators.input_shape])
        rows = generators(latents.astype(np.float32)).numpy().swapaxes(0, 1)
        if has_images:
            return plots.create_image_grid(np.stack(list(map(dataset.codec.decode_rows, rows))))
        sizes = np.ceil(count * generators.region_weights.numpy()).astype(int)
        weighted = [row[:size] for row, size in zip(rows, sizes, strict=True)]
        return plots.create_scatter_plot(dataset.train.read_evenly_spaced(count), weighted)

    def _read_sampler_state(self, name: str) -> dict[str, Any]:
        results = self._ensembles[name].members.results
        state = {
            "temperature": float(results.inner_results.temperature),
            "step_size": float(results.inner_results.step_size),
            "region_weights": results.mixture.weights.numpy().tolist(),
        }
        previous, self._move_counts[name] = self._move_counts[name], self._count_moves(name)
        accepted, proposed = self._move_counts[name] - previous
        return state | ({"cross_mode_acceptance": accepted / proposed} if proposed else {})

    def _count_moves(self, name: str) -> np.ndarray:
        results = self._ensembles[name].members.results
        return np.array([results.num_accepted, results.num_proposed])
