"""From a design's data to what torch trains a backbone on, and from that backbone to NIR."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from spikewright.model.chunks import chunks
from spikewright.model.data.coding.levels import ScaledCoding
from spikewright.model.design.layer_keys import LEVEL_LIMIT, BackboneKeys, check_layer_size
from spikewright.model.gradient.backbone.architecture import choose_blocks
from spikewright.model.gradient.backbone.trainer import BATCH, BackboneTrainer
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import parse_format
from spikewright.model.stages.frozen.convolution import Convolution, Grid
from spikewright.model.stages.frozen.lowering import FloatLayer, per_neuron
from spikewright.model.stages.frozen.plan import decode_codes, decoded_format, feed_places
from spikewright.model.stages.frozen.quantise import usual_scale
from spikewright.model.stages.frozen.writing import write_layers
from spikewright.model.stages.shapes import SampleShape
from spikewright.model.training.frozen_layers import feed_for, frame_layout
from spikewright.model.training.scenario import Scenario

_PRODUCTS = 3e12  # forward multiplications of a whole training: about ten CPU minutes
_EPOCHS = 64  # the most, unless asked for
_FEWEST_BATCHES = 300
_TIMES = 4  # the points in a sample's steps at which training follows the neurons
_LEAST_SIDE = 4
_LEAST_PLAIN_SIDE = 12  # of an image with no axis of channels; less is time × channels
_COLOURS = 4
_POLARITIES = 2
_CHUNK_VALUES = 1 << 22


def _choose_grid(axes: tuple[int, ...], frames: int, *, is_log: bool) -> Grid:
    """The first layer's rows, columns and channels, for frames with these axes."""
    sizes = [size for size in axes if size > 1]
    if len(sizes) == 3:
        first, middle, last = sizes
        grid = (middle, last, first) if first <= _COLOURS < last else (first, middle, last)
        if min(grid[:2]) >= _LEAST_SIDE:
            return grid
    if len(sizes) == 2 and min(sizes) >= _LEAST_PLAIN_SIDE and not is_log:
        return sizes[0], sizes[1], 1
    if frames > 1:
        return 1, frames, math.prod(sizes)
    if len(sizes) == 2 and (is_log or sizes[0] > sizes[1]):
        return 1, sizes[0], sizes[1]
    if len(sizes) == 2 and min(sizes) >= _LEAST_SIDE:
        return sizes[0], sizes[1], 1
    return 1, 1, math.prod(sizes)


def _levels(weight: str) -> torch.Tensor:
    """The values that a weight of this format can have, if a neuron's largest is 1."""
    stored: Any = parse_format(weight)
    decoded = decoded_format(stored)
    values = np.unique(decode_codes(stored.all_codes(), stored, decoded))
    largest = decode_codes(stored.encode(np.array([usual_scale(stored)])), stored, decoded)
    return torch.from_numpy(values[np.abs(values) <= largest] / largest).float()


def _pass_front_end(scenario: Scenario, samples: Array) -> tuple[Array, SampleShape]:
    """The samples as they leave any front end in the core."""
    shape = scenario.shape.sample
    if not (kind := scenario.design.stage_kinds.get("front_end")):
        return samples, shape
    stage = kind.model(scenario.design, shape)
    stage.calibrate(scenario.calibration_samples())
    return stage.run_in_chunks(samples, "train"), stage.output


class Pretraining:
    """A backbone in training, on a scenario of one task.

    Args:
        scenario: Its design has a backbone, whose file need not exist.
        epochs: Passes over the training samples. With None, they follow from the amount of work.
        width: The channels of the widest convolution.
        features: The neurons of the backbone's last layer.
        turns: Square images are also trained turned and mirrored, as further classes.

    Attributes:
        blocks: The sizes of its layers.
        trainer: Its `step` trains on one batch.
    """

    def __init__(
        self, scenario: Scenario, *, epochs: float | None, width: int, features: int, turns: bool
    ) -> None:
        design = scenario.design
        (task,) = scenario.tasks
        self._design = design
        samples, shape = _pass_front_end(scenario, task.samples)
        codebook = None if "front_end" in design.stage_kinds else scenario.codebook
        axes, _ = frame_layout(shape, codebook)
        choices = scenario.dataset.choices
        grid = _choose_grid(axes, shape.time, is_log="hop" in choices)
        if codebook and "sensor_size" in choices:  # frames of events come flat
            grid = (choices["sensor_size"][1], choices["sensor_size"][0], _POLARITIES)
        is_scaled = codebook is not None and isinstance(codebook.coding, ScaledCoding)
        # A sensor's backbone takes its units, so that it suits other recordings of that sensor.
        self._input_high: Any = "data" if is_scaled and (grid[0] == 1 or shape.time > 1) else 1.0
        keys = BackboneKeys(input_high=self._input_high)
        self._keys = keys.model_copy(update={"feed": feed_for(keys, grid, shape, codebook)})
        self._steps = 1 if self._keys.feed.unrolled else shape.time
        self.blocks = choose_blocks(grid, width, features)
        for block in self.blocks:
            check_layer_size(block.kernel, block.input[2], (*block.size, block.channels))
        if epochs is None:
            affordable = _PRODUCTS / sum(block.products for block in self.blocks)
            seen = min(affordable, max(_EPOCHS * len(samples), _FEWEST_BATCHES * BATCH))
        else:
            seen = epochs * len(samples)
        ends = np.unique(-(-np.arange(1, _TIMES + 1) * self._steps // _TIMES))
        self.trainer = BackboneTrainer(
            self.blocks,
            self._running_totals(samples, ends),
            torch.from_numpy(ends / self._steps).float(),
            torch.from_numpy(task.targets).long(),
            _levels(design.backbone.usual_weight),
            batches=math.ceil(seen / BATCH),
            has_turns=turns and grid[0] == grid[1] > 1,
            seed=design.seed,
        )

    def _running_totals(self, samples: Array, ends: Array) -> torch.Tensor:
        """Samples × ends × channels × rows × columns, where level 255 in every step gives 1."""
        rows, columns, channels = self.blocks[0].input
        signs = 1 + self._keys.feed.signed
        places = feed_places(self._keys, (rows, columns, signs * channels))
        frames = samples.reshape(len(samples), self._steps, -1)
        totals = np.empty((len(samples), len(ends), channels, rows, columns), np.float16)
        for part in chunks(len(samples), max(_CHUNK_VALUES // samples[0].size, 1)):
            sums = frames[part].cumsum(axis=1, dtype=np.float32)[:, ends - 1][..., places]
            parts = sums.reshape(-1, len(ends), rows, columns, signs, channels)
            values = parts[..., 0, :] - parts[..., 1:, :].sum(axis=-2)
            totals[part] = np.moveaxis(values, -1, 2) / (LEVEL_LIMIT * self._steps)
        return torch.from_numpy(totals)

    @torch.no_grad()
    def _float_layers(self) -> list[FloatLayer]:
        network = self.trainer.network
        layers: list[FloatLayer] = []
        for layer in network.layers:
            block = layer.block
            weight, bias = (each.cpu().numpy().astype(float) for each in layer.folded())
            kernel = weight.transpose(2, 3, 1, 0)
            if not layers:
                peaks = per_neuron(np.array(self._keys.feed.peaks), block.input)[0, 0]
                kernel = kernel / (peaks[:, None] * self._steps)
            made = Convolution.of(block.input, kernel, block.size, block.stride, block.padding)
            made = replace(made, bias=made.bias + bias / self._steps)
            layers.append(FloatLayer.without_leak(made, spikes=layer.spikes, pool=block.pool))
        classes = torch.nn.functional.normalize(network.classifier[: self.trainer.classes])
        kernel = classes.cpu().numpy().T[None, None]
        classifier = Convolution.of(self.blocks[-1].output, kernel, (1, 1))
        return [*layers, FloatLayer.without_leak(classifier, spikes=False)]

    def as_nir(self) -> bytes:
        """The network as it stands, with its classifier, and notes of all that NIR leaves open."""
        design = self._design
        notes = {f"front_end.{key}": value for key, value in design.front_end.model_dump().items()}
        notes |= {
            "network.steps": self._steps,
            "backbone.weight": design.backbone.usual_weight,
            "rule.reset": "subtract",
            "rule.spikes": LEVEL_LIMIT,
            "rule.input_high": self._input_high,
        }
        return write_layers(self._float_layers(), "nir", notes)
