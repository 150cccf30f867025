import numpy as np
import pytest
import tensorflow as tf

from bayesgan_tf.experiments import sampler_figures


@pytest.mark.parametrize(
    ("index", "point", "energy"),
    [(1, [2, 0], 0), (1, [0, 2], 50 / 9 - np.log(2)), (2, [1, 0.6], 0.5), (3, [1, -2], 0),
     (4, [1, -0.5], 0), (2, [4.2, np.sin(2.1 * np.pi)], 0.5)],
)  # fmt: skip
def test_potentials_match_published_values(index, point, energy):
    value = sampler_figures.compute_log_density(index, tf.constant(point, tf.float32))
    assert float(value) == pytest.approx(-energy, abs=2e-3)


def test_command_writes_both_figures_and_keeps_a_foreign_file(tmp_path, monkeypatch):
    """Normal draws replace the samplers, which the next test covers."""
    losses = []

    def compare_samplers(_, start, steps, compute_loss):
        draws = np.random.default_rng(0).normal(size=(steps, *start.shape)).astype(np.float32)
        losses.append(compute_loss(draws))
        return {"F-HMC": draws, "SGHMC": draws}, 3

    monkeypatch.setattr(sampler_figures, "compare_samplers", compare_samplers)
    monkeypatch.setattr("sys.argv", ["figures", str(tmp_path), "--steps=50"])
    (tmp_path / "figure_3.png").write_bytes(b"foreign")
    sampler_figures.main()
    assert len(losses) == 5 and min(losses) > 0.3
    names = sorted(path.name for path in tmp_path.glob("[!.]*"))
    assert names == ["figure_2.png", "figure_3.png", "figure_3_2.png"]
    assert (tmp_path / "figure_3.png").read_bytes() == b"foreign"


def test_comparison_tunes_sghmc(monkeypatch):
    monkeypatch.setattr(sampler_figures, "FRICTIONS", [0.25])
    draws, _ = sampler_figures.compare_samplers(
        lambda x: -(x**2) / 2, tf.zeros(16), 200, lambda draws: abs(draws.var(0).mean() - 1)
    )
    for chain in draws.values():
        assert chain.var() == pytest.approx(1, abs=0.15)
