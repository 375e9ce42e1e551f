"""The model of the front end `edges`, against torch's convolution and the geometry of its docs."""

import numpy as np
import pytest
import torch

from spikewright import Flow, InputError, SampleShape, load_design
from spikewright.model.stages.edges import units
from spikewright.model.stages.edges.stage import Edges


def edges_of(images, grid=7):
    design = load_design(None, {"front_end.kind": "edges", "front_end.grid": grid})
    stage = Edges(design, SampleShape(*images.shape[1:]))
    levels = stage.run(images.reshape(len(images), 1, -1), "inference")
    return stage, levels.reshape(len(images), stage.output.height, stage.output.width, 8)


def triangles(axis):
    centres = axis.first_centre + axis.pitch * np.arange(axis.cells)
    return (axis.pitch - abs(np.arange(axis.positions) - centres[:, None])).clip(0)


def float_edges(images, stage):
    """Each gradient is solved for its two nearest directions, by its angle."""
    sobel = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    planes = torch.tensor(images).float().movedim(3, 1).flatten(0, 1)[:, None]
    gradients = torch.conv2d(planes, torch.stack([sobel, sobel.T])[:, None]).numpy() / 4
    angle = np.arctan2(gradients[:, 1], gradients[:, 0])[..., None]
    length = np.hypot(gradients[:, 1], gradients[:, 0])[..., None]
    apart = abs((angle - np.arange(8) * np.pi / 4 + np.pi) % (2 * np.pi) - np.pi)
    parts = length * np.sin((np.pi / 4 - apart).clip(0)) / np.sin(np.pi / 4)
    parts[..., 1::2] *= 1.5 / np.sqrt(2)
    parts = parts.reshape(len(images), -1, *parts.shape[1:]).sum(axis=1)
    sums = np.einsum("nyxp,ry,cx->nrcp", parts, triangles(stage.rows), triangles(stage.columns))
    return (sums / 2**stage.shift).clip(0, 255)


@pytest.mark.parametrize(
    ("shape", "grid"),
    [((28, 28, 1), 7), ((32, 32, 3), 7), ((3, 3, 1), 7), ((9, 40, 2), 4), ((23, 5, 4), 1)],
)
def test_the_integers_follow_a_float_version(shape, grid):
    generator = np.random.default_rng(0)
    images = generator.integers(256, size=(6, *shape)) >> np.arange(6).reshape(6, 1, 1, 1) // 2
    stage, levels = edges_of(images.astype(np.uint8), grid)
    expected = float_edges(images, stage)
    assert expected.max() > 20
    assert abs(levels - expected).max() < 2 + min(stage.rows.pitch, stage.columns.pitch) / 4


def test_no_strength_exceeds_the_limit_that_sizes_the_sums():
    windows = (np.arange(256)[:, None] >> np.arange(8) & 1) * 255
    parts = [units.split_gradient(*units.sobel(*window)) for window in windows.tolist()]
    assert max(max(part[1::2]) for part in parts) == units.STRENGTH_LIMIT


@pytest.mark.parametrize("side", [14, 28, 64, 224])
def test_an_edge_has_its_plane_and_much_the_same_level_at_any_size(side):
    image = np.zeros((1, side, side, 1), np.uint8)
    image[:, side // 2 :] = 60
    _, levels = edges_of(image)
    assert levels.any(axis=(0, 1, 2)).tolist() == [plane == 2 for plane in range(8)]
    assert 60 <= levels.max() <= 180


def test_brightness_changes_nothing():
    images = np.random.default_rng(0).integers(100, size=(2, 12, 12, 1), dtype=np.uint8)
    assert np.array_equal(edges_of(images)[1], edges_of(images + 150)[1])


@pytest.mark.parametrize(
    ("shape", "offset", "message"),
    [((784,), 0, "1 × 1 × 784"), ((3, 8, 8), 0, "channels last"), ((8, 8), -9, "no negative")],
)
def test_what_is_no_image_is_refused(shape, offset, message, tmp_path):
    arrays = {"x": np.random.default_rng(0).integers(99, size=(24, *shape)) + offset}
    design = load_design(None, ["front_end.kind=edges"])
    with pytest.raises(InputError, match=message):
        Flow(design, tmp_path, arrays | {"y": np.arange(24) % 2}).train()


def test_edges_beat_pixels_on_real_digits(tmp_path):
    designs = {kind: load_design(None, {"front_end.kind": kind}) for kind in ("none", "edges")}
    scores = {kind: Flow(each, tmp_path / kind).train() for kind, each in designs.items()}
    assert scores["edges"]["accuracy"] > max(0.96, scores["none"]["accuracy"] + 0.03)
