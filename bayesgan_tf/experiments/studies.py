"""The runs of each table and figure, at the paper's scale and at a scale for two cores."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Mapping

METHODS = {
    "supervised": "Supervised",
    "dcgan": "DCGAN",
    "dcgan10": "10DCGAN",
    "wdcgan": "W-DCGAN",
    "bayesgan": "BayesGAN",
    "probgan": "ProbGAN",
    "fhmc": "F-HMC GAN",
}
_SIZE_RATIOS = {1.0: "even", 0.7: "uneven"}
_LABEL_COUNTS = {
    "cifar10": (500, 1000, 2000, 4000),
    "svhn": (1000, 2000, 4000, 8000),
    "imagenet": (1000, 2000, 4000, 8000),
}
_FID_CURVE_POINT_COUNT = 5

# Each variant binds everything that it depends on, so that it is valid under any default.
_KRONECKER_BINDING = "Sampler.preconditioner = @KroneckerPreconditioner"
_SAMPLER_ABLATIONS = {
    "no cross-mode move": ("Sampler.cross_mode_prob = 0.0",),
    "temperature 0": ("Sampler.temperature = 0.0",),
    "last sample": ("Sampler.memory = 1",),
}
_COVARIANCE_ABLATIONS = {
    "diagonal covariance": ("Sampler.preconditioner = None",),
    "pooled factors": (_KRONECKER_BINDING, "KroneckerPreconditioner.pool_chains = True"),
}
_CLASSIFIER_ABLATIONS = {
    "no consistency term": ("consistency = 0.0",),
    "no generators": ("Experiment.generator = None",),
}
_PROBGAN_VARIANTS = {"Kronecker covariance": (_KRONECKER_BINDING,)}
# For a study and a method, the variants that the ablation compares with it.
_ABLATIONS: dict[tuple[str, str], Mapping[str, tuple[str, ...]]] = {
    ("synthetic", "bayesgan"): {},
    ("synthetic", "fhmc"): _SAMPLER_ABLATIONS,
    ("classification", "bayesgan"): {},
    ("classification", "probgan"): _PROBGAN_VARIANTS,
    ("classification", "fhmc"): _COVARIANCE_ABLATIONS | _SAMPLER_ABLATIONS | _CLASSIFIER_ABLATIONS,
    ("generation", "bayesgan"): {},
    ("generation", "probgan"): _PROBGAN_VARIANTS,
    ("generation", "fhmc"): _COVARIANCE_ABLATIONS | _SAMPLER_ABLATIONS,
}


@dataclasses.dataclass(frozen=True)
class Scale:
    """The size of a sweep. `seeds` and `steps` map each study to its number of them.

    Attributes:
        datasets: The image data sets.
        network_files: Gin files to add to every run on images.
        objective_files: Gin files to add to the runs of Table 2.
        uses_all_label_counts: Whether the baselines get every label count, or only the largest.
        num_samples: The number of generated images for each score.
        step_scales: For a study and a method, the factor on the config's step size that scored
            best in the tuning study, if it is not 1.
    """

    datasets: tuple[str, ...]
    network_files: tuple[str, ...]
    objective_files: tuple[str, ...]
    uses_all_label_counts: bool
    num_samples: int
    seeds: dict[str, int]
    steps: dict[str, int]
    step_scales: dict[tuple[str, str], float] = dataclasses.field(default_factory=dict)


SCALES = {
    "small": Scale(
        datasets=("cifar10",),
        network_files=("small.gin",),
        objective_files=(),
        uses_all_label_counts=False,
        num_samples=10_000,
        seeds={"synthetic": 5, "classification": 3, "generation": 1},
        steps={"synthetic": 3000, "classification": 1500, "generation": 8000},
        # Table 2's baselines keep 1: at the full length, the tuned factors raise all their FIDs.
        step_scales={("classification", method): 2 for method in ("dcgan10", "bayesgan")},
    ),
    "paper": Scale(
        datasets=tuple(_LABEL_COUNTS),
        network_files=(),
        objective_files=("wasserstein.gin",),
        uses_all_label_counts=True,
        num_samples=50_000,
        seeds={"synthetic": 10, "classification": 10, "generation": 10},
        steps={"synthetic": 5000, "classification": 100_000, "generation": 100_000},
    ),
}


@dataclasses.dataclass(frozen=True)
class Run:
    """One training run.

    Attributes:
        study: "synthetic", "classification" or "generation".
        data: The first part of its config's name.
        setting: What distinguishes it from other runs of its method, such as "4000 labels".
        method: A key of `METHODS`.
        seed: The value of `--seed`.
        steps: The number of training steps.
        files: The gin files after the method's own.
        bindings: The gin bindings of the setting and the variant.
        variant: In an ablation or in tuning, the modification of the method.
    """

    study: str
    data: str
    setting: str
    method: str
    seed: int
    steps: int
    files: tuple[str, ...]
    bindings: tuple[str, ...]
    variant: str = ""

    @property
    def name(self) -> str:
        """Its directory, relative to the sweep's. Studies that include the same run share it."""
        parts = self.data, self.setting, self.method, self.variant, f"seed {self.seed}"
        return f"{self.study}/" + "_".join(re.findall(r"[a-z0-9]+", " ".join(parts).lower()))

    @property
    def label(self) -> str:
        """Its method and variant, for a table's row or a figure's legend."""
        return ", ".join(filter(None, [METHODS[self.method], self.variant]))

    @property
    def flags(self) -> list[str]:
        files = f"{self.data}_{self.method}.gin", *self.files
        bindings = [*self.bindings, f"steps = {self.steps}"]
        if self.study == "generation" and self.seed == 0 and not self.variant:
            # Each point of the FID curve costs 2,000 Inception passes, so other runs omit it.
            bindings.append(f"Scoring.every = {max(self.steps // _FID_CURVE_POINT_COUNT, 1)}")
        flags = [f"--gin_file={file}" for file in files] + [f"--gin_param={b}" for b in bindings]
        return [*flags, f"--seed={self.seed}"]


def get_batches_per_step(method: str) -> int:
    """Each of 10DCGAN's networks trains on a separate batch."""
    return 10 if method == "dcgan10" else 1


def format_cluster_setting(dimension: int, size_ratio: float) -> str:
    return f"D = {dimension}, {_SIZE_RATIOS.get(size_ratio, f'uneven, size ratio {size_ratio}')}"


def format_label_setting(label_count: int) -> str:
    return f"{label_count} labels"


def generate_synthetic_runs(scale: Scale) -> Iterator[Run]:
    """Figures 4 and 5. Each seed has different clusters."""
    methods = "dcgan", "bayesgan", "fhmc"
    for dimension, size_ratio, method in itertools.product((100, 500), _SIZE_RATIOS, methods):
        bindings = f"synthetic.dimension = {dimension}", f"synthetic.size_ratio = {size_ratio}"
        setting = format_cluster_setting(dimension, size_ratio)
        for run in _repeat_over_seeds(
            scale, "synthetic", "synthetic", setting, method, (), bindings
        ):
            yield dataclasses.replace(run, bindings=(*run.bindings, f"synthetic.seed = {run.seed}"))


def generate_classification_runs(scale: Scale) -> Iterator[Run]:
    """Table 1."""
    files = "semi_supervised.gin", *scale.network_files
    for data, method in itertools.product(scale.datasets, METHODS):
        counts = _LABEL_COUNTS[data]
        for count in counts if scale.uses_all_label_counts or method == "fhmc" else counts[-1:]:
            bindings = (f"Experiment.num_labels = {count}",)
            setting = format_label_setting(count)
            yield from _repeat_over_seeds(
                scale, "classification", data, setting, method, files, bindings
            )


def generate_generation_runs(scale: Scale) -> Iterator[Run]:
    """Table 2."""
    files = *scale.network_files, *scale.objective_files
    bindings = (f"Scoring.num_samples = {scale.num_samples}",)
    for data, method in itertools.product(
        scale.datasets, ("dcgan10", "bayesgan", "probgan", "fhmc")
    ):
        yield from _repeat_over_seeds(scale, "generation", data, "", method, files, bindings)


def generate_ablation_runs(scale: Scale) -> Iterator[Run]:
    """F-HMC with one component removed at a time, and ProbGAN with F-HMC's covariance."""
    for run in _generate_reference_runs(scale):
        if (variants := _ABLATIONS.get((run.study, run.method))) is not None:
            yield run
            for variant, bindings in variants.items():
                yield dataclasses.replace(run, variant=variant, bindings=run.bindings + bindings)


def generate_tuning_runs(scale: Scale) -> Iterator[Run]:
    """Every method at three step sizes, for half of the budget, on validation data."""
    scale = dataclasses.replace(
        scale,
        datasets=scale.datasets[:1],
        num_samples=scale.num_samples // 5,
        seeds={"synthetic": 3, "classification": 1, "generation": 1},
        steps={study: steps // 2 for study, steps in scale.steps.items()},
        step_scales={},
    )
    for run, factor in itertools.product(_generate_reference_runs(scale), (0.5, 1, 2)):
        validation_binding = "load_data.validation_size = 5000"
        if run.study == "synthetic":
            validation_binding = f"synthetic.seed = {100 + run.seed}"
        bindings = *run.bindings, validation_binding, f"step_size/Anneal.scale = {factor}"
        yield dataclasses.replace(run, variant=f"step size x {factor}", bindings=bindings)


STUDIES: dict[str, Callable[[Scale], Iterator[Run]]] = {
    "synthetic": generate_synthetic_runs,
    "classification": generate_classification_runs,
    "generation": generate_generation_runs,
    "ablation": generate_ablation_runs,
    "tuning": generate_tuning_runs,
}


def _generate_reference_runs(scale: Scale) -> Iterator[Run]:
    """One setting of each study, on the first data set."""
    scale = dataclasses.replace(scale, datasets=scale.datasets[:1])
    runs = itertools.chain(
        generate_synthetic_runs(scale),
        generate_classification_runs(scale),
        generate_generation_runs(scale),
    )
    return (run for run in runs if run.setting in ("D = 100, uneven", "4000 labels", ""))


def _repeat_over_seeds(
    scale: Scale,
    study: str,
    data: str,
    setting: str,
    method: str,
    files: tuple[str, ...],
    bindings: tuple[str, ...],
) -> Iterator[Run]:
    steps = max(scale.steps[study] // get_batches_per_step(method), 1)  # Equal in batches.
    if factor := scale.step_scales.get((study, method)):
        bindings = *bindings, f"step_size/Anneal.scale = {factor}"
    for seed in range(scale.seeds[study]):
        yield Run(study, data, setting, method, seed, steps, files, bindings)
