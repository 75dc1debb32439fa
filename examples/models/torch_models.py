"""MiniLM, ResNet-18 and timm's preparation of a picture, in plain PyTorch and Pillow."""

# CI checks types without installing requirements.txt, which is large.
# mypy: disable-error-code="import-not-found, import-untyped, misc"

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional


class MiniLm(torch.nn.Module):
    """From the tokens of one text to its embedding."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.weights = {
            name: tensor.clone() for name, tensor in load_file(file).items()
        }

    def linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(
            x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        )

    def norm(self, x: Tensor, name: str) -> Tensor:
        gain, bias = (
            self.weights[f"{name}.LayerNorm.{part}"] for part in ["weight", "bias"]
        )
        return functional.layer_norm(x, [384], gain, bias, 1e-12)

    def forward(self, tokens: Tensor) -> Tensor:
        words, places, segments = (
            self.weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ["word", "position", "token_type"]
        )
        x = self.norm(
            functional.embedding(tokens, words)
            + places[: tokens.shape[0]]
            + segments[0],
            "embeddings",
        )
        for number in range(6):
            layer = f"encoder.layer.{number}"
            q, k, v = (
                self.linear(x, f"{layer}.attention.self.{part}")
                .view(1, -1, 12, 32)
                .transpose(1, 2)
                for part in ["query", "key", "value"]
            )
            mixed = (
                functional.scaled_dot_product_attention(q, k, v)
                .transpose(1, 2)
                .reshape(-1, 384)
            )
            x = self.norm(
                x + self.linear(mixed, f"{layer}.attention.output.dense"),
                f"{layer}.attention.output",
            )
            hidden = functional.gelu(self.linear(x, f"{layer}.intermediate.dense"))
            x = self.norm(
                x + self.linear(hidden, f"{layer}.output.dense"), f"{layer}.output"
            )
        return functional.normalize(x.mean(0), dim=0)


class ResNet18(torch.nn.Module):
    """From images to their logits."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.weights = {
            name: tensor.clone(memory_format=torch.channels_last)
            if tensor.ndim == 4
            else tensor.clone()
            for name, tensor in load_file(file).items()
        }

    def convolve(self, x: Tensor, name: str, norm: str, stride: int) -> Tensor:
        kernel = self.weights[f"{name}.weight"]
        mean, variance, gain, bias = (
            self.weights[f"{norm}.{part}"]
            for part in ["running_mean", "running_var", "weight", "bias"]
        )
        x = functional.conv2d(
            x, kernel, stride=stride, padding=int(kernel.shape[2]) // 2
        )
        return functional.batch_norm(x, mean, variance, gain, bias)

    def block(self, x: Tensor, name: str, stride: int) -> Tensor:
        first = self.convolve(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        shortcut = (
            x
            if stride == 1
            else self.convolve(
                x, f"{name}.downsample.0", f"{name}.downsample.1", stride
            )
        )
        return (
            self.convolve(first, f"{name}.conv2", f"{name}.bn2", 1) + shortcut
        ).relu()

    def forward(self, images: Tensor) -> Tensor:
        x = functional.max_pool2d(
            self.convolve(images, "conv1", "bn1", 2).relu(), 3, 2, 1
        )
        for stage, stride in enumerate([1, 2, 2, 2], 1):
            x = self.block(
                self.block(x, f"layer{stage}.0", stride), f"layer{stage}.1", 1
            )
        pooled = functional.adaptive_avg_pool2d(x, 1).flatten(1)
        return functional.linear(
            pooled, self.weights["fc.weight"], self.weights["fc.bias"]
        )


def prepare(picture: Image.Image, config: dict[str, Any]) -> Tensor:
    """A batch of one picture, as timm's `pretrained_cfg` asks for it."""
    side = config["input_size"][1]
    width, height = (
        length * int(side / config["crop_pct"]) // min(picture.size)
        for length in picture.size
    )
    left, top = round((width - side) / 2), round((height - side) / 2)
    square = picture.resize((width, height), Image.Resampling.BICUBIC).crop(
        (left, top, left + side, top + side)
    )
    levels = (np.asarray(square) / 255 - config["mean"]) / config["std"]
    return torch.from_numpy(levels).float().permute(2, 0, 1)[None]
