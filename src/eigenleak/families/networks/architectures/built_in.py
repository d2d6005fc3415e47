"""The networks that `cnn-DxW`, `resnet-DxW` and `transformer-DxW` name.

Each function takes the widths of the layers, the shape of one record, the outputs, the rate of dropout and whether to
use BatchNorm.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from eigenleak.core.words import CODES, Words

Sizes = tuple[int, ...]
_MAX_PARAMETERS = 2_000_000_000
_GROUPS = _HEADS = 4
_PATCHES_A_SIDE, _MOST_TOKENS = 4, 16


def _refuse_past_limit(parameters: int) -> None:
    if parameters > _MAX_PARAMETERS:
        raise ValueError(f"it is past the limit of {_MAX_PARAMETERS:,} parameters")


def needs_images(shape: Sizes) -> None:
    if len(shape) != 3:
        raise ValueError("it needs images, so choose a transformer, or for a table an MLP")


def small_cnn(channels: Sizes, shape: Sizes, classes: int, dropout: float, batch_norm: bool) -> nn.Module:
    """Blocks of a 3 x 3 convolution, a ReLU and 2 x 2 max pooling, then one dense layer."""
    needs_images(shape)
    _refuse_past_limit(sum(9 * a * b for a, b in pairwise(channels)))

    def block(inputs: int, outputs: int) -> list[nn.Module]:
        norm = [nn.BatchNorm2d(outputs)] if batch_norm else []
        return [nn.Conv2d(inputs, outputs, 3, padding=1), *norm, nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)]

    blocks = [part for inputs, outputs in pairwise((shape[0], *channels)) for part in block(inputs, outputs)]
    area = math.prod(math.ceil(side / 2 ** len(channels)) for side in shape[1:])
    network = nn.Sequential(*blocks, nn.Flatten(), nn.Dropout(dropout), nn.Linear(channels[-1] * area, classes))
    return network.to(memory_format=torch.channels_last)  # pooling is far faster so


class Residual(nn.Sequential):
    """Adds what its parts give to their input."""

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


def small_resnet(channels: Sizes, shape: Sizes, classes: int, dropout: float, batch_norm: bool) -> nn.Module:
    """Residual blocks of two 3 x 3 convolutions, with the norm and the ReLU before each (He et al. 2016).

    The image is halved after each of the first two thirds of the blocks. Without BatchNorm the norm is GroupNorm.
    """
    needs_images(shape)
    depth, width = len(channels), channels[0]
    _refuse_past_limit(18 * depth * width**2)

    def activation() -> list[nn.Module]:
        return [nn.BatchNorm2d(width) if batch_norm else nn.GroupNorm(math.gcd(_GROUPS, width), width), nn.ReLU()]

    def convolution(inputs: int = width) -> nn.Module:
        return nn.Conv2d(inputs, width, 3, padding=1, bias=False)

    parts = [convolution(shape[0])]
    for number in range(1, depth + 1):
        parts.append(Residual(*activation(), convolution(), *activation(), convolution()))
        if number < depth and number in (math.ceil(depth / 3), math.ceil(2 * depth / 3)):
            parts.append(nn.AvgPool2d(2, ceil_mode=True))
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(dropout), nn.Linear(width, classes)
    return nn.Sequential(*parts, *activation(), *head).to(memory_format=torch.channels_last)  # faster so


class Tokens(nn.Module):
    """An image as up to 4 x 4 patches, or a row as up to 16 runs of features. Each gets its place's embedding."""

    def __init__(self, shape: Sizes, width: int):
        super().__init__()
        self.shape, most = (1, 1, *shape)[-3:], _PATCHES_A_SIDE if len(shape) > 1 else _MOST_TOKENS
        self.patch = [math.ceil(side / most) for side in self.shape[1:]]
        self.grid = [math.ceil(side / patch) for side, patch in zip(self.shape[1:], self.patch, strict=True)]
        self.content = nn.Linear(self.shape[0] * math.prod(self.patch), width)
        self.place = nn.Embedding(math.prod(self.grid), width)
        nn.init.normal_(self.place.weight, std=width**-0.5)

    def forward(self, records: Tensor) -> Tensor:
        (channels, height, width), (rows, columns), (tall, wide) = self.shape, self.grid, self.patch
        padded = nn.functional.pad(
            records.reshape(-1, *self.shape), (0, columns * wide - width, 0, rows * tall - height)
        )
        patches = padded.reshape(-1, channels, rows, tall, columns, wide).permute(0, 2, 4, 1, 3, 5)
        places = torch.arange(rows * columns, device=records.device).expand(records.shape[0], -1)
        return self.content(patches.flatten(3).flatten(1, 2)) + self.place(places)


class WordTokens(nn.Module):
    """Each word of a text as its code's embedding, plus its place's."""

    def __init__(self, shape: Words, width: int):
        super().__init__()
        self.content, self.place = nn.Embedding(CODES, width), nn.Embedding(shape.length, width)
        for embedding in (self.content, self.place):
            nn.init.normal_(embedding.weight, std=width**-0.5)

    def forward(self, records: Tensor) -> Tensor:
        places = torch.arange(records.shape[1], device=records.device).expand(records.shape[0], -1)
        return self.content(records.long()) + self.place(places)


class Attention(nn.Module):
    """Its projections are dense layers, since WeightWatcher and Opacus take none of `nn.MultiheadAttention`'s."""

    def __init__(self, width: int):
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))
        self.heads = math.gcd(_HEADS, width)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = (  # [records, heads, tokens, units]
            layer(tokens).unflatten(2, (self.heads, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        weights = (query @ key.transpose(2, 3) / query.shape[3] ** 0.5).softmax(3)
        return self.out((weights @ value).transpose(1, 2).flatten(2))


class MeanToken(nn.Module):
    def forward(self, tokens: Tensor) -> Tensor:
        return tokens.mean(1)


def small_transformer(widths: Sizes, shape: Sizes, classes: int, dropout: float, batch_norm: bool) -> nn.Module:
    """Encoder blocks with LayerNorm first, four heads and a dense part four times as wide, then the mean token."""
    if batch_norm:
        raise ValueError("a transformer has LayerNorm, so leave out `batch_norm`")
    _refuse_past_limit(sum(12 * width**2 for width in widths))
    if len(shape) > 3:
        raise ValueError("it needs images, texts or a table")
    width = widths[0]
    parts: list[nn.Module] = [WordTokens(shape, width) if isinstance(shape, Words) else Tokens(shape, width)]
    for _ in widths:
        dense = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        parts.append(Residual(nn.LayerNorm(width), Attention(width), nn.Dropout(dropout)))
        parts.append(Residual(nn.LayerNorm(width), *dense, nn.Dropout(dropout)))
    return nn.Sequential(*parts, nn.LayerNorm(width), MeanToken(), nn.Linear(width, classes))


BUILT_IN = {"cnn": small_cnn, "resnet": small_resnet, "transformer": small_transformer}
