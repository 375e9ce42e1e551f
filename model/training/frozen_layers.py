"""Settling a design's frozen layers: their structure from the file, and formats from the data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from spikewright.model.data.coding.codebook import Codebook
from spikewright.model.data.coding.levels import ScaledCoding
from spikewright.model.data.dataset import CLASSES_LIMIT
from spikewright.model.design.design import Design
from spikewright.model.design.file import revise_design
from spikewright.model.design.layer_keys import AUTO, LAST, USUAL_WEIGHT, ChainKeys, Feed, LayerKeys
from spikewright.model.design.settings import validate
from spikewright.model.errors import InputError, errors_naming
from spikewright.model.network import Network, prefix_of
from spikewright.model.numeric.arithmetic import Array
from spikewright.model.numeric.formats import COMPUTE_BITS, Fixed
from spikewright.model.stages.frozen.backbone import Backbone
from spikewright.model.stages.frozen.chain import Chain
from spikewright.model.stages.frozen.convolution import Grid
from spikewright.model.stages.frozen.frameworks import FRAMEWORKS
from spikewright.model.stages.frozen.lowering import FloatLayer, input_grid
from spikewright.model.stages.frozen.plan import WIDE_VOLTAGE, LayerPlan, firing_of
from spikewright.model.stages.frozen.rule import Frozen
from spikewright.model.stages.frozen.source import OtherDataError, Source
from spikewright.model.stages.shapes import SampleShape

USUAL_STEPS = 25
_FRACTION = 12
_SETTLING_SAMPLES = 256
_HEADROOM = 2  # over the largest value that calibration saw
_DIFFERING_LIMIT = 0.05
_COUNTS_BELOW = 128  # a raster that peaks lower holds counts, and not pictures


def frozen_sections(design: Design) -> list[str]:
    """The sections of a design that hold frozen layers."""
    return [name for name in design.stage_kinds if isinstance(getattr(design, name), ChainKeys)]


def describe_layers(network: Network) -> list[dict[str, Any]]:
    """`Chain.describe` of every frozen layer, each named as its events and memories start."""
    return [
        layer | {"name": prefix_of(section) + layer["name"]}
        for section, stage in network.stages.items()
        if isinstance(stage, Backbone | Frozen)
        for layer in stage.chain.describe()
    ]


def rounding_warnings(network: Network) -> list[str]:
    """A warning if quantising changed many answers of a frozen rule, as it was calibrated."""
    rule = network.rule
    if not isinstance(rule, Frozen) or rule.chain.differing <= _DIFFERING_LIMIT:
        return []
    return [
        f"Quantising changes {rule.chain.differing:.0%} of the answers on training samples. Give "
        "the weights more bits, or let `spikewright import` choose them on this data."
    ]


def with_their_front_end(design: Design) -> Design:
    """Before frozen layers, the front end `auto` is `none`, unless `pretrain` used another."""
    sections = frozen_sections(design)
    if not sections or design.front_end.kind != AUTO:
        return design
    source = Source(getattr(design, sections[0]))
    keys = {key: value for key, value in source.notes.items() if key.startswith("front_end.")}
    with errors_naming(source.path):
        return revise_design(design, {"front_end.kind": "none"} | keys)


def is_unrolled(grid: Grid, frames: int, inputs: int) -> bool:
    """Whether layers with this input take a whole raster at once, and convolve it over time."""
    return frames > 1 and grid == (1, frames, inputs)


def output_labels(design: Design, labels: list[Any]) -> list[Any]:
    """A frozen network's output n is the label n, also where the data lacks some classes."""
    if "rule" not in frozen_sections(design) or not all(type(each) is int for each in labels):
        return labels
    keys: Any = design.rule
    source = Source(keys)
    outputs = range(source.layers(source.settle(keys).model_copy(update={"feed": Feed()}))[-1].size)
    return (
        list(outputs) if set(labels) <= set(outputs) and len(outputs) <= CLASSES_LIMIT else labels
    )


def frame_layout(shape: SampleShape, codebook: Codebook | None) -> tuple[tuple[int, ...], bool]:
    """A frame's axes before any split by sign, and whether there is that split.

    `codebook` is given if the samples come straight from the host.
    """
    if codebook and isinstance(coding := codebook.coding, ScaledCoding):
        return codebook.feature_shape[coding.raster :], coding.signed
    axes = (shape.height, shape.width, shape.channels)
    return (axes if shape.height * shape.width > 1 else axes[2:]), False


def _by(sizes: Sequence[int]) -> str:
    return "×".join(map(str, sizes))


def _long_axes(axes: Sequence[int], grid: Grid) -> tuple[list[int], ...]:
    """Of a frame, of the grid with its channels first, and of the grid with them last."""
    return tuple([n for n in each if n > 1] for each in (axes, (grid[2], *grid[:2]), grid))


def _check_fit(keys: ChainKeys, source: Source, frames: int, axes: Sequence[int]) -> None:
    grid = input_grid(source.chain)
    sizes, first, last = _long_axes(axes, grid)
    is_flat = len(sizes) <= 1 or len(first) <= 1
    fits = math.prod(axes) == math.prod(grid) and (is_flat or sizes in (first, last))
    if not (fits or is_unrolled(grid, frames, math.prod(axes))):
        widths = [layer.size for layer in source.layers(keys.model_copy(update={"feed": Feed()}))]
        raise OtherDataError(
            f"{keys.file} is a {_by(first or [1])}-{'-'.join(map(str, widths))} network, but the "
            f"data's frames have {_by(axes)} values. Set data.source to the data that it was "
            "trained on, and data.layout to 'raster' if their first axis is time."
        )


def feed_for(keys: ChainKeys, grid: Grid, shape: SampleShape, codebook: Codebook | None) -> Feed:
    """How samples of `shape` reach a first layer that takes `grid`."""
    axes, signed = frame_layout(shape, codebook)
    sizes, first, last = _long_axes(axes, grid)
    unrolled = is_unrolled(grid, shape.time, math.prod(axes))
    if signed and keys.input_low:
        raise InputError("The data is signed, so level 0 stands for 0. Use input_low = 0.")
    coding = codebook.coding if codebook else None
    own = coding.full_scale if isinstance(coding, ScaledCoding) else [255.0]
    keeps_units = signed or (shape.time > 1 and max(own) < _COUNTS_BELOW)
    high = keys.input_high if keys.input_high != AUTO else "data" if keeps_units else 1.0
    peaks = tuple(own) if isinstance(high, str) else (high,)
    planar = sizes != last and len(first) > 1 and not unrolled
    return Feed(planar=planar, unrolled=unrolled, signed=signed, peaks=peaks)


def _with_structures(keys: ChainKeys, layers: list[FloatLayer], section: str) -> ChainKeys:
    given = {name: own.model_dump(exclude_defaults=True) for name, own in keys.layers.items()}
    own = {}
    for number, layer in enumerate(layers, 1):
        chosen = given.pop(str(number), {}) | (given.pop(LAST, {}) if number == len(layers) else {})
        own[str(number)] = LayerKeys(**chosen | {"structure": layer.structure})
    # What an earlier file settled is passed over, and so are the notes on a backbone's classifier.
    asked = [name for name, chosen in given.items() if "structure" not in chosen]
    if asked := [name for name in asked if section == "rule" or name != str(len(layers) + 1)]:
        raise InputError(
            f"{section}.layers.{asked[0]}: there are only {len(layers)} layers. Remove it."
        )
    return keys.model_copy(update={"layers": own})


def _voltage_format(plan: LayerPlan, peak: float) -> Fixed:
    """The narrowest that holds the peak with room to spare, and resolves a threshold finely."""
    if not plan.neurons.most_spikes:
        return WIDE_VOLTAGE
    whole = 1 + max(math.ceil(math.log2(np.nan_to_num(peak).clip(1, 1e9) * _HEADROOM)), 2)
    bits = min(whole + _FRACTION, COMPUTE_BITS[-1])
    return Fixed(bits, max(bits - whole, 4))


def _with_voltages(chain: Chain, layers: list[FloatLayer], samples: Array) -> ChainKeys:
    keys = chain.keys
    if all(own.voltage != AUTO for own in keys.layers.values()):
        return keys
    peaks = chain.run_floats(layers, chain.affordable(samples)).peaks
    settled = {}
    for (name, own), plan, peak in zip(keys.layers.items(), chain.plans, peaks, strict=True):
        voltage = str(_voltage_format(plan, peak)) if own.voltage == AUTO else own.voltage
        settled[name] = own.model_copy(update={"voltage": voltage})
    return keys.model_copy(update={"layers": settled})


def describe(keys: ChainKeys, steps: int) -> str:
    """A sentence on what settled keys take for granted, since NIR does not record it."""
    firing = firing_of(keys, keys.layers.get("1", LayerKeys()))
    peaks = keys.feed.peaks
    high = f"{peaks[0]:g}" if len(peaks) == 1 else "each column's peak"
    span = f"within ± {high}" if keys.feed.signed else f"from {keys.input_low:g} to {high}"
    return (
        f"The frozen layers follow {FRAMEWORKS[keys.framework].title}: steps = {steps}, reset = "
        f"{firing.reset} ({firing.reset_timing}), spikes = {firing.spikes}, floor = {firing.floor}"
        f", and inputs {span}."
    )


def _settle(
    design: Design, section: str, shape: SampleShape, samples: Array, codebook: Codebook | None
) -> tuple[Design, str]:
    source = Source(getattr(design, section))
    keys = source.settle(getattr(design, section))
    _check_fit(keys, source, shape.time, frame_layout(shape, codebook)[0])
    feed = feed_for(keys, input_grid(source.chain), shape, codebook)
    keys = keys.model_copy(update={"feed": feed})
    steps: Any = design.network.steps
    if section == "backbone":
        usual = shape.time if shape.time > 1 and not keys.feed.unrolled else USUAL_STEPS
        steps = design.backbone.steps
        steps = source.notes.get("network.steps", usual) if steps == AUTO else steps
        keys = validate(type(keys), keys.model_dump() | {"steps": steps}, keys.file)
    layers = source.layers(keys)
    keys = _with_structures(keys, layers, section)
    keys = _with_voltages(Chain(keys, shape, steps, USUAL_WEIGHT), layers, samples)
    values = design.model_dump(mode="json", exclude_unset=True)
    values[section] = keys.model_dump(mode="json")
    return Design.model_validate(values), describe(keys, steps)


def settle_layers(
    design: Design, shape: SampleShape, samples: Array, codebook: Codebook
) -> tuple[Design, list[str]]:
    """The design with all that its frozen layers' circuits depend on, and a sentence on each.

    `samples` are training samples, of `shape`.
    """
    notes = []
    waiting = frozen_sections(design)
    for place, (section, kind) in enumerate(design.stage_kinds.items()):
        if section in waiting:
            design, note = _settle(design, section, shape, samples, None if place else codebook)
            notes.append(note)
            waiting.remove(section)
        if not waiting:
            break
        stage = kind.model(design, shape)
        stage.calibrate(samples)
        samples = stage.run(samples[:: max(len(samples) // _SETTLING_SAMPLES, 1)], "train")
        shape = stage.output
    return design, notes
