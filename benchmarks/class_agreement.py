"""Measures how often an independent classifier assigns a conditional run's samples their class.

python benchmarks/class_agreement.py CONDITIONAL_WORKDIR CLASSIFIER_WORKDIR
"""

import argparse

import numpy as np

import bayesgan_tf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("conditional_workdir")
    parser.add_argument("classifier_workdir")
    parser.add_argument("--samples_per_class", type=int, default=200)
    options = parser.parse_args()
    generator = bayesgan_tf.load(options.conditional_workdir)
    classifier = bayesgan_tf.load(options.classifier_workdir)
    agreements = {}
    for seed, label in enumerate(generator.classes):
        samples = generator.generate(options.samples_per_class, seed, label=label)
        predictions = classifier.predict(samples).argmax(axis=1)
        agreements[label] = np.mean(predictions == classifier.classes.index(label))
    for label, agreement in (agreements | {"All": np.mean([*agreements.values()])}).items():
        print(f"| {label} | {agreement:.1%} |")


if __name__ == "__main__":
    main()
