"""The peer: a PyTorch step that does the work of one ProbGAN training step.

The networks, batch sizes and passes are those of github.com/hehaodele/ProbGAN on CIFAR-10: two
generator passes, four discriminator passes, gradient noise and Adam on both sides. Its input is
already in memory, so its time excludes loading.
"""

import itertools
from collections.abc import Callable

import torch
from torch import nn

NUM_GENERATORS, NUM_DISCRIMINATORS = 10, 4
REAL_BATCH_SIZE, GENERATED_BATCH_SIZE, LATENT_SIZE = 64, 128, 100
NOISE_SCALE = 0.03 * (2 * 0.01) ** 0.5


def _create_upsampling_block(
    in_channels: int, out_channels: int, stride: int = 2
) -> list[nn.Module]:
    layer = nn.ConvTranspose2d(in_channels, out_channels, 4, stride, padding=stride - 1, bias=False)
    return [layer, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True)]


def _create_downsampling_block(in_channels: int, out_channels: int) -> list[nn.Module]:
    layer = nn.Conv2d(in_channels, out_channels, 5, 2, padding=2, bias=False)
    return [layer, nn.BatchNorm2d(out_channels), nn.LeakyReLU(0.2, inplace=True)]


class Generators(nn.Module):
    """One first layer per member, followed by a shared trunk."""

    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            nn.Sequential(*_create_upsampling_block(LATENT_SIZE, 512, stride=1))
            for _ in range(NUM_GENERATORS)
        )
        self.trunk = nn.Sequential(
            *_create_upsampling_block(512, 256),
            *_create_upsampling_block(256, 128),
            _create_upsampling_block(128, 3)[0],
            nn.Tanh(),
        )

    def forward(self) -> torch.Tensor:
        latents = torch.randn(GENERATED_BATCH_SIZE, LATENT_SIZE, 1, 1).chunk(NUM_GENERATORS)
        pairs = zip(self.members, latents, strict=True)
        return self.trunk(torch.cat([member(latent) for member, latent in pairs]))


def create_step(autocast: bool = False) -> Callable[[], None]:
    """Builds the networks, and returns a function that trains them for one step.

    ProbGAN runs in float32. `autocast` gives it bfloat16, as a PyTorch user could.
    """
    precision = torch.autocast(torch.get_default_device().type, torch.bfloat16, enabled=autocast)
    generators = Generators()
    generate = precision(generators.forward)
    first, _, activation = _create_downsampling_block(3, 128)
    trunk = nn.Sequential(
        first,
        activation,
        *_create_downsampling_block(128, 256),
        *_create_downsampling_block(256, 512),
    )
    heads, past_heads = (nn.Conv2d(512, NUM_DISCRIMINATORS, 4, bias=False) for _ in range(2))
    past_heads.requires_grad_(False)
    discriminators = nn.Sequential(trunk, heads)
    generator_adam, discriminator_adam = (
        torch.optim.Adam(side.parameters(), lr=1e-4, betas=(0.5, 0.999))
        for side in (generators, discriminators)
    )
    real = torch.rand(REAL_BATCH_SIZE, 3, 32, 32) * 2 - 1
    step_counter = itertools.count()

    def compute_loss(images: torch.Tensor, head: nn.Module, target: float) -> torch.Tensor:
        with precision:
            logits = head(trunk(images))
        real_probs = logits.float().sigmoid().flatten(1).mean(1)
        return nn.functional.binary_cross_entropy(real_probs, torch.full_like(real_probs, target))

    def apply_update(total: torch.Tensor, noised_module: nn.Module, adam: torch.optim.Adam) -> None:
        noise = sum(
            (weight * torch.randn_like(weight)).sum() for weight in noised_module.parameters()
        )
        generators.zero_grad()
        discriminators.zero_grad()
        (total + NOISE_SCALE * noise).backward()
        adam.step()

    def run_step() -> None:
        # As in ProbGAN, the generated batch is not detached for the discriminators' update.
        total = compute_loss(real, heads, 1.0) + compute_loss(generate(), heads, 0.0)
        apply_update(total, discriminators, discriminator_adam)
        generated = generate()
        total = compute_loss(generated, heads, 1.0) + compute_loss(generated, past_heads, 1.0)
        apply_update(total, generators.members, generator_adam)
        if (count := next(step_counter)) % 10 == 0:
            past_heads.weight.lerp_(heads.weight.detach(), 1 / (count // 10 + 2))

    return run_step
