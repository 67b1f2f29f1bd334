"""PyTorch twins of our networks, with their heads, and of Muon, for timing against ours."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from scipy.fft import dct
from torch import nn


def lenet5(classes: int = 10) -> nn.Sequential:
    """LeNet-5 for 1×28×28 images. Like ours, it pools before the ReLU, which is cheaper."""
    return nn.Sequential(
        nn.Conv2d(1, 6, 5, padding=2),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(6, 16, 5),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(400, 120),
        nn.ReLU(),
        nn.Linear(120, 84),
        nn.ReLU(),
        nn.Linear(84, classes),
    )


def _normalised_conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.shortcut = (
            nn.Identity() if stride == 1 else _normalised_conv(inputs, outputs, 1, stride)
        )
        self.first = _normalised_conv(inputs, outputs, 3, stride)
        self.second = _normalised_conv(outputs, outputs, 3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.shortcut(x) + self.second(self.first(x).relu_())).relu_()


def resnet18(classes: int = 10) -> nn.Sequential:
    """ResNet-18 with a 3×3 stem, for three-channel images."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.Sequential(
        _normalised_conv(3, 64, 3),
        nn.ReLU(inplace=True),
        *map(_Block, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, classes),
    )


class _Whitening(nn.Module):
    """The cosine transform of 2×2 patches as one fixed convolution, scaled, in both signs."""

    def __init__(self) -> None:
        super().__init__()
        colours = torch.tensor(dct(torch.eye(3).numpy(), norm="ortho", axis=0))
        signs = torch.tensor([[1.0, 1.0], [1.0, -1.0]])
        kernel = torch.einsum("bj,ai,oc->baocij", signs, signs, colours / 2).reshape(12, 3, 2, 2)
        self.kernel = nn.Buffer(kernel)
        self.norm = nn.BatchNorm2d(12, eps=5e-4, affine=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = nn.functional.pad(x, (0, 1, 0, 1), "replicate")
        x = self.norm(nn.functional.conv2d(x, self.kernel))
        return torch.cat([x, -x], 1).relu_()


class _Maxima(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.max_pool2d(x, x.shape[2:]).flatten(1) / 8


def fast(classes: int = 10) -> nn.Sequential:
    def layer(inputs: int, outputs: int) -> nn.Sequential:
        norm = nn.BatchNorm2d(outputs)
        norm.weight.requires_grad_(False)
        pool = nn.Identity() if inputs == outputs else nn.MaxPool2d(2)
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(convolution, pool, norm, nn.ReLU(inplace=True))

    widths = [24, 32, 32, 96, 96, 128, 128]
    layers = map(layer, widths, widths[1:])
    return nn.Sequential(_Whitening(), *layers, _Maxima(), nn.Linear(128, classes))


class Muon(torch.optim.Optimizer):
    """Nesterov momentum of 0.6, three Newton-Schulz steps, and kernels of unit filters."""

    def __init__(self, kernels: Iterable[torch.Tensor], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
            x = kernel.grad.lerp(momentum.lerp_(kernel.grad, 0.4), 0.6).flatten(1)
            x = x / (x.norm() + 1e-8)
            for _ in range(3):
                gram = x @ x.T
                x = 3.4445 * x + (-4.7750 * gram + 2.0315 * gram @ gram) @ x
            kernel.mul_(len(kernel) ** 0.5 / kernel.norm())
            kernel.add_(x.view(kernel.shape), alpha=-group["lr"])


def training_step(
    net: Callable[[torch.Tensor], torch.Tensor],
    optimisers: list[torch.optim.Optimizer],
    bfloat16: bool = False,
) -> Callable[[torch.Tensor, torch.Tensor], torch.Tensor]:
    """A function that takes one cross-entropy step on NCHW images and returns the loss."""

    def step(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = nn.functional.cross_entropy(net(images), labels)
        loss.backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return loss.detach()

    return step
