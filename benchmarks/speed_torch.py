"""PyTorch's side of speed.py: training steps, and a twin of the correction epoch."""

from typing import Any

import numpy as np
import torch
import torch_nets
import workloads
from measuring import Seconds
from speed_numpy import loop_test
from torch import nn
from workloads import Job, Timing, repeat

Params = dict[str, Any]


def _layers(params: Params) -> list[Params]:
    """Flax's layers in the order of our PyTorch twins, where BatchNorm_i follows Conv_i."""

    def place(name: str) -> tuple[bool, int, bool]:
        number, norm = int(name.rpartition("_")[2]), name.startswith("Batch")
        return name.startswith("dense"), number - (norm and whitened), norm

    # The whitening's BatchNorm is the first, and has no parameters.
    whitened = "BatchNorm_0" not in params
    return [params[name] for name in sorted(params, key=place)]


def _load(net: nn.Module, layers: list[Params]) -> nn.Module:
    """Copy Flax's weights into the twin."""
    channels = 1
    modules = [module for module in net.modules() if list(module.parameters(recurse=False))]
    for module, layer in zip(modules, layers, strict=True):
        weight = layer.get("kernel", layer.get("scale", np.ones_like(layer.get("bias"))))
        if weight.ndim == 4:
            weight, channels = weight.transpose(3, 2, 0, 1), weight.shape[3]
        elif weight.ndim == 2:
            # Flax flattens an image with its channels last, and PyTorch with them first.
            by_channel = weight.reshape(-1, channels, weight.shape[1]).T
            weight, channels = by_channel.reshape(weight.shape[1], -1), 1
        state = {"weight": weight} | ({"bias": layer["bias"]} if "bias" in layer else {})
        module.load_state_dict({k: torch.tensor(v) for k, v in state.items()}, strict=False)
    return net


def _classifier(name: str, params: Params, layout: torch.memory_format) -> nn.Module:
    net = {"lenet": torch_nets.lenet5, "resnet": torch_nets.resnet18, "fast": torch_nets.fast}[
        name
    ]()
    return _in_layout(_load(net, [*_layers(params["backbone"]), params["head"]]), layout)


def _in_layout(net: nn.Module, layout: torch.memory_format) -> nn.Module:
    return net.to(memory_format=layout)  # type: ignore[call-overload,no-any-return]


def _images(x: np.ndarray, layout: torch.memory_format) -> torch.Tensor:
    return torch.from_numpy(x).permute(0, 3, 1, 2).clone(memory_format=layout)


def _optimisers(net: nn.Module, muon: bool = False) -> list[torch.optim.Optimizer]:
    if not muon:
        rate, momentum = workloads.LEARNING_RATE, workloads.MOMENTUM
        return [torch.optim.SGD(net.parameters(), rate, momentum, fused=True)]
    free = [weights for weights in net.parameters() if weights.requires_grad]
    kernels, rest = ([w for w in free if (w.ndim == 4) == wanted] for wanted in (True, False))
    return [torch_nets.Muon(kernels, 0.1), torch.optim.Adam(rest, 0.02, fused=True)]


def training(name: str, channels_last: bool, dtype: str, compiled: bool, job: Job) -> Timing:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x, label = workloads.training_batch(name, job.quick)
    batch = _images(x, layout), torch.from_numpy(label).long()
    net = _classifier(name, job.given["params"], layout)
    forward = torch.compile(net) if compiled else net
    step = torch_nets.training_step(forward, _optimisers(net, name == "fast"), dtype == "bfloat16")
    losses = [float(step(*batch)) for _ in range(workloads.CHECKED_STEPS)]
    laps, steps = workloads.training_laps(name, job.quick)
    return Timing(
        repeat(lambda: [step(*batch) for _ in range(steps)], laps, steps), np.array(losses)
    )


class _Transition(nn.Module):
    """τ(x) of equation (3), [B, R, K, K], on LeNet-5."""

    def __init__(self, params: Params) -> None:
        super().__init__()
        psi = params["psi"]
        self.trunk = _load(torch_nets.lenet5()[:-1], _layers(psi["trunk"]))
        self.psi1, self.psi2 = (
            _load(nn.Linear(*psi[name]["kernel"].shape), [psi[name]]) for name in ("psi1", "psi2")
        )
        self.annotator_weights, self.class_weights = (torch.tensor(params[name]) for name in "AB")

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        features = self.trunk(x)
        annotator = torch.einsum("rlp,bp->brl", self.annotator_weights, self.psi1(features).relu())
        true_class = torch.einsum("klq,bq->bkl", self.class_weights, self.psi2(features).relu())
        return (annotator[:, :, None] + true_class[:, None]).softmax(-1)


def correction(channels_last: bool, job: Job) -> Timing:
    """One epoch. τ is recomputed once a batch, for both classifiers, and the test is a loop."""
    layout, given = torch.channels_last if channels_last else torch.contiguous_format, job.given
    x, answers = _images(given["x"], layout), given["answers"]
    pair = [_classifier("lenet", params, layout) for params in given["pair"]]
    transition = _in_layout(_Transition(given["transition"]), layout)
    steps, labels = (
        [torch_nets.training_step(net, _optimisers(net)) for net in pair],
        np.empty((2, len(x)), np.int64),
    )

    start = Seconds.now()
    with torch.inference_mode():
        for first in range(0, len(x), workloads.BATCH):
            rows = slice(first, first + workloads.BATCH)
            tau = transition(x[rows]).numpy()
            for student, teacher in enumerate(reversed(pair)):
                prior = teacher(x[rows]).softmax(1).numpy()
                labels[student, rows] = loop_test(prior, tau, answers[rows], given["threshold"])
    for step, label in zip(steps, torch.from_numpy(labels), strict=True):
        accepted = (label >= 0).nonzero()[:, 0]
        for batch in accepted[torch.randperm(len(accepted))].split(workloads.BATCH):
            step(x[batch], label[batch])
    return Timing([Seconds.now().since(start)], labels)
