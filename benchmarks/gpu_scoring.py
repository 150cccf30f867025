"""FID and IS through timm's Inception v3 on a GPU, for `gpu_training.py`."""

import functools

import numpy as np
import timm
import torch

BATCH_SIZE = 500
_device = "cuda" if torch.cuda.is_available() else "cpu"


@functools.cache
def load_network(weights_path: str | None) -> torch.nn.Module:
    source = {"file": weights_path} if weights_path else None
    network = timm.create_model("inception_v3.tv_in1k", True, pretrained_cfg_overlay=source)
    return network.eval().to(_device, memory_format=torch.channels_last)


@torch.inference_mode()
def compute_features(images: np.ndarray, network: torch.nn.Module) -> torch.Tensor:
    features = []
    for pixels in torch.from_numpy(images).to(_device).permute(0, 3, 1, 2).split(BATCH_SIZE):
        batch = torch.nn.functional.interpolate(pixels / 127.5 - 1, 299, mode="bilinear")
        with torch.autocast(_device, torch.float16, enabled=_device == "cuda"):
            features.append(network.forward_head(network.forward_features(batch), pre_logits=True))
    return torch.cat(features).double()


class Scorer:
    """Scores uint8 images against one set of real images.

    `class_agreement` is for images that cycle through the ten classes. Its classifier is a ridge
    regression on the real images' features.
    """

    def __init__(
        self, real_images: np.ndarray, labels: np.ndarray, weights_path: str | None
    ) -> None:
        self.network = load_network(weights_path)
        real = compute_features(real_images, self.network)
        variances, axes = torch.linalg.eigh(real.T.cov())
        self.real_mean, self.real_trace = real.mean(0), variances.sum()
        self.real_root = axes * variances.clamp(min=0).sqrt()
        targets = torch.nn.functional.one_hot(torch.from_numpy(labels).long(), 10).to(real)
        projection = axes / (variances + variances.mean()) @ axes.T
        self.class_weights = projection @ (real - self.real_mean).T @ targets

    @torch.inference_mode()
    def score_images(self, images: np.ndarray) -> dict[str, float]:
        features = compute_features(images, self.network)
        covariance = features.T.cov()
        eigenvalues = torch.linalg.eigvalsh(self.real_root.T @ covariance @ self.real_root)
        fid = (features.mean(0) - self.real_mean).square().sum() + self.real_trace
        fid += covariance.trace() - 2 * eigenvalues.clamp(min=0).sqrt().sum()
        probabilities = self.network.fc(features.float()).softmax(-1)
        divergences = torch.xlogy(probabilities, probabilities / probabilities.mean(0)).sum(-1)
        classes = ((features - self.real_mean) @ self.class_weights).argmax(-1).cpu().numpy()
        return {
            "fid": float(fid),
            "inception_score": float(divergences.mean().exp()),
            "class_agreement": float(np.mean(classes == np.arange(len(classes)) % 10)),
        }
