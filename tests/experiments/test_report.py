import dataclasses
import json

from bayesgan_tf.experiments import gan_figures, report
from bayesgan_tf.experiments.results import load_results
from bayesgan_tf.experiments.studies import SCALES, STUDIES
from bayesgan_tf.persistence.migrations import RunRecord
from bayesgan_tf.persistence.run_directory import RunDirectory

RUNS = [run for run in STUDIES["classification"](SCALES["small"]) if run.seed < 2]


def write_runs(sweep_directory, source="cifar10", label_count=None, steps=None, runs=RUNS):
    for run in runs:
        (directory := sweep_directory / run.name).mkdir(parents=True)
        results = {"seconds_per_step": 0.5, "test_error": 30 + 2 * run.seed}
        (directory / "results.json").write_text(json.dumps(results | {"step": steps or run.steps}))
        counts = {"num_examples": 640, "num_labels": label_count or int(run.setting.split()[0])}
        config = (
            f"source = {source!r}\nload_data.source = %source\nExperiment.batch_size = 64\n"
            f"Experiment.subset_share = {0.8 if run.method == 'dcgan10' else None}"
        )
        record = dataclasses.asdict(RunRecord(config, counts | {"codec": {}}))
        (directory / "run.json").write_text(json.dumps(record))


def test_table_1_has_one_row_per_label_count_and_epoch_times(tmp_path):
    write_runs(tmp_path)
    text = report.write_report("classification", RUNS, tmp_path)
    assert "| cifar10, 500 labels | (65.1 ± 2.3) |  | (30.9 ± 2.7) |" in text
    assert "| (30.1 ± 2.8) | 31.0 ± 1.4 (29.8 ± 2.7) |\n" in text
    assert "| cifar10, 4000 labels | 31.0 ± 1.4 (48.1 ± 1.0) | 31.0 ± 1.4 | 31.0" in text
    assert "| 10DCGAN | 150 | 2 | 31.0 ± 1.4 (24.7 ± 2.7) |  |  |  | 4 ± 0 |" in text


def test_tables_name_the_source_labels_and_steps_that_were_used(tmp_path):
    write_runs(tmp_path, source="photos.npz", label_count=300, steps=7)
    text = report.write_report("classification", RUNS, tmp_path)
    assert "cifar10" not in text and "4000 labels" not in text and "paper" not in text
    # The four label counts are now one setting, whose identical runs are not extra seeds.
    assert "| photos.npz, 300 labels | F-HMC GAN | 7 | 2 | 31.0 ± 1.4 |" in text


def test_table_2_has_the_papers_numbers_and_a_figure_of_fid_against_minutes(tmp_path):
    runs = [run for run in STUDIES["ablation"](SCALES["small"]) if run.study == "generation"]
    write_runs(tmp_path, "svhn_cropped", label_count=1, runs=runs)
    protocol = {"fid": {"network": "torchvision", "num_generated": 10_000}}
    for run in runs:
        results = {"step": 240, "seconds_per_step": 0.5, "fid": 40, "protocol": protocol}
        (tmp_path / run.name / "results.json").write_text(json.dumps(results))
    text = report.write_report("generation", runs, tmp_path)
    assert "| svhn_cropped | F-HMC GAN | 240 | 1 | (8.41 ± 0.094) | 40.0 (11.21) |" in text
    assert "| 0.08 (85) |" in text and "10,000 samples and `--inception=torchvision`" in text
    assert "| F-HMC GAN, pooled factors | 240 | 1 |  | 40.0 |" in text
    assert not list(tmp_path.glob("*.png"))

    for run in filter(lambda run: not run.variant, runs):
        for row in {"step": 60}, {"step": 120, "fid/torchvision_2000": 90}:
            RunDirectory(tmp_path / run.name).append_metrics(row)
    assert "(fid_by_minutes.png)" in report.write_report("generation", runs, tmp_path)
    (axes,) = gan_figures.plot_fid_curves(load_results(runs, tmp_path)).axes
    curves = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert curves == {label: [[1, 90]] for label in ("BayesGAN", "ProbGAN", "F-HMC GAN")}
    assert axes.get_ylabel() == "FID (torchvision, 2,000 samples)"
