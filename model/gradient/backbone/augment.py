"""Random changes to training samples, which are samples × channels × rows × columns."""

import torch
from torch import Tensor
from torch.nn import functional

TURNS = 8  # four quarter turns, and the mirror image of each
_DISTORTION = 0.18  # of each term of an image's linear map: about 10° of turn, or that much stretch
_SHIFT = 0.08  # of an image's side, or of a signal's length
_GAIN = 0.1
_DROPPED = 0.1  # of a vector's features


def _around_zero(generator: torch.Generator, *shape: int) -> Tensor:
    return torch.rand(shape, generator=generator) * 2 - 1


def _resample(samples: Tensor, maps: Tensor) -> Tensor:
    grid = functional.affine_grid(maps.to(samples.device), [*samples.shape], align_corners=False)
    return functional.grid_sample(samples, grid, padding_mode="border", align_corners=False)


def distort_images(images: Tensor, turns: Tensor, generator: torch.Generator) -> Tensor:
    """Each image slightly turned, stretched and shifted, after its own of the `TURNS`."""
    quarter = torch.tensor([[0.0, -1.0], [1.0, 0.0]])
    rotations = torch.stack([quarter.matrix_power(n) for n in range(TURNS // 2)])
    exact = torch.cat([rotations, rotations * torch.tensor([-1, 1])])[turns]
    slight = torch.eye(2) + _DISTORTION * _around_zero(generator, len(images), 2, 2)
    shifts = 2 * _SHIFT * _around_zero(generator, len(images), 2, 1)
    return _resample(images, torch.cat([exact @ slight, shifts], dim=2))


def distort_signals(signals: Tensor, generator: torch.Generator) -> Tensor:
    """Each signal shifted by whole values in time, and with a gain for each channel."""
    count, channels, _, length = signals.shape
    shifts = (_SHIFT * length * _around_zero(generator, count, 1, 1, 1)).round().long()
    places = (torch.arange(length) + shifts).clamp(0, length - 1).to(signals.device)
    gains = 1 + _GAIN * _around_zero(generator, count, channels, 1, 1)
    return signals.take_along_dim(places, dim=3) * gains.to(signals.device)


def distort_vectors(vectors: Tensor, generator: torch.Generator) -> Tensor:
    """Each vector with a few of its features taken from another of the batch."""
    is_swapped = torch.rand(vectors.shape, generator=generator) < _DROPPED
    return torch.where(is_swapped.to(vectors.device), vectors.roll(1, 0), vectors)
