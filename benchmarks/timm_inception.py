"""The peer of benchmarks/inception.py: timm's own Inception v3, in float32.

python benchmarks/timm_inception.py images.npy outputs.npz
"""

import sys
import time
from unittest import mock

import numpy as np
import torch

# timm imports torchvision only for its data transforms and feature extractors.
for name in ["", ".transforms", ".transforms.functional", ".ops", ".ops.misc", ".datasets"]:
    sys.modules.setdefault(f"torchvision{name}", mock.MagicMock(FrozenBatchNorm2d=torch.nn.Module))

import timm  # noqa: E402


@torch.inference_mode()
def main(input_path: str, output_path: str, batch_size: int = 16) -> None:
    model = timm.create_model("inception_v3.tv_in1k", pretrained=True).eval()
    model = model.to(memory_format=torch.channels_last)

    def run_network(batch: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        batch = torch.nn.functional.interpolate(batch, 299, mode="bilinear")
        features = model.forward_head(model.forward_features(batch), pre_logits=True)
        return features, model.fc(features)

    batches = torch.from_numpy(np.load(input_path)).permute(0, 3, 1, 2).split(batch_size)
    run_network(batches[0])
    start_time = time.perf_counter()
    features, logits = map(torch.cat, zip(*map(run_network, batches), strict=True))
    seconds = time.perf_counter() - start_time
    with open(output_path, "xb") as file:
        np.savez(file, features=features, logits=logits, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
