"""The manual's examples run: each Python block alone, and the commands in the README's order."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from helpers.runs import FORMAT_1, TINY_DCGAN, run_command
from helpers.tfds import create_uniform_images, store_tfds
from PIL import Image

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text("utf-8")
PAGES = {"README.md": README} | {
    link: (ROOT / link).read_text("utf-8")
    for link in re.findall(r"\| \[.*?\]\((\S+\.md)\)", README)
}
EXAMPLES = {
    f"{name}-{number}": code
    for name, text in PAGES.items()
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", text, re.S))
}


def test_readme_lists_every_page_and_every_link_resolves():
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= set(PAGES)
    for name, text in PAGES.items():
        for link in re.findall(r'(?:\]\(|src=")(?!http)([^)"#]+)', text):
            assert ((ROOT / name).parent / link).exists(), f"{link} in {name}"


@pytest.mark.parametrize("name", EXAMPLES)
def test_python_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_1 / "probgan_classifier", "runs/photos")
    if "saved_model" in EXAMPLES[name]:
        assert run_command("--mode=export", "--workdir=runs/photos", "--out=saved_model") == 0
    (script := tmp_path / "example.py").write_text(EXAMPLES[name], "utf-8")
    exec(compile(EXAMPLES[name], script, "exec"), {"__name__": "example"})


def test_commands_run_on_small_data(tmp_path, monkeypatch, small_inception):
    monkeypatch.chdir(tmp_path)
    info, images = tfds.builder("cifar10").info, create_uniform_images(range(10))
    store_tfds("cifar10", info.version, info.features, {"train": images, "test": images})
    for pixels, label in images:
        for directory in Path("photos", str(label % 2)), Path("new_photos"):
            directory.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(directory / f"{label}.png")
    np.save("vectors.npy", np.random.default_rng(0).normal(size=(50, 3)))
    lines = re.findall(r"^python main\.py (.*)", "\n".join(PAGES.values()), re.M)
    assert len(lines) >= 8
    for line in lines:
        flags = shlex.split(line, comments=True)
        if "--mode" not in line:
            bindings = [b for b in TINY_DCGAN if "cifar10" in line or "dcgan" not in b]
            flags += ["--steps=2", "--inception=none", *(f"--gin_param={b}" for b in bindings)]
        elif "--mode=eval" in line:
            flags += [f"--inception={small_inception}", "--num_samples=20"]
        assert run_command(*flags) == 0, line
