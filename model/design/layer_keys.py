"""The keys of frozen layers: a network that was trained beforehand, and comes in as NIR."""

import math
import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from spikewright.model.design.settings import Settings
from spikewright.model.errors import InputError
from spikewright.model.numeric.formats import (
    COMPUTE_BITS,
    WEIGHT_BITS_LIMIT,
    Fixed,
    Float32,
    parse_format,
)

AUTO = "auto"
LAST = "last"  # names the last layer, whatever its number is
LEVEL_LIMIT = 255
USUAL_WEIGHT = "fixed8f7"
NEURONS_LIMIT = 1 << 20  # in a layer
FAN_IN_LIMIT = 1 << 18  # keeps a scaled sum within 64 bits
WEIGHTS_LIMIT = 100_000_000  # in a layer
# The keys of the rule `two-layer` that the rule `frozen` also takes, under their names there.
RENAMED = {
    "neuron.reset": "rule.reset",
    "neuron.reset_timing": "rule.reset_timing",
    "rule.output_neuron.reset": f"rule.layers.{LAST}.reset",
    "rule.output_neuron.reset_timing": f"rule.layers.{LAST}.reset_timing",
}


def check_weight(name: str) -> str:
    """The usual spelling of a format that frozen weights can have, or `auto`."""
    if name.strip().lower() == AUTO:
        return AUTO
    found = parse_format(name)
    if isinstance(found, Float32) or found.bits > WEIGHT_BITS_LIMIT:
        raise InputError("Frozen layers have weights of up to 16 bits. Use 'fixed16f15'.")
    return str(found)


def _check_voltage(name: str) -> str:
    if name.strip().lower() == AUTO:
        return AUTO
    found = parse_format(name)
    if not isinstance(found, Fixed) or found.bits not in COMPUTE_BITS:
        raise InputError("must be fixed point of 8 to 20 bits, such as 'fixed16f10'.")
    if found.fraction > found.bits - 3:
        raise InputError(
            "must hold twice the threshold of 1. The nearest is "
            f"'{Fixed(found.bits, found.bits - 3)}'."
        )
    return str(found)


Auto = Literal["auto"]
WeightName = Annotated[str, AfterValidator(check_weight)]
Size = Annotated[int, Field(ge=1, le=NEURONS_LIMIT)]
Margin = Annotated[int, Field(ge=0, le=NEURONS_LIMIT)]
NeuronKind = Literal["if", "lif", "cuba", "li", "cuba-li", "sum"]
SPIKING_KINDS = ("if", "lif", "cuba")


class Structure(Settings):
    """What a layer's circuit needs to know of the file. Every layer is a convolution.

    A dense layer is one whose kernel covers its whole input.
    """

    input: tuple[Size, Size, Size] = Field(description="Rows, columns and channels.")
    output: tuple[Size, Size, Size] = Field(description="The same of its neurons.")
    kernel: tuple[Size, Size] = Field(description="Rows and columns.")
    stride: tuple[Size, Size] = Field(description="Rows and columns.")
    padding: tuple[Margin, Margin] = Field(description="Above and to the left.")
    pool: tuple[Size, Size] = Field(description="Its spikes are summed over this window.")
    neuron: NeuronKind = Field(description="`li` and `sum` do not spike.")
    recurrent: bool = Field(description="Its spikes return to it in the next step.")
    biased: bool = Field(description="It has biases.")
    resets_to_rest: bool = Field(description="A reset to `zero` is to the resting voltage.")
    shared: bool = Field(description="A channel's neurons have the same parameters.")

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        check_layer_size(self.kernel, self.input[2], self.output)
        if self.recurrent:
            size = math.prod(self.output)
            check_layer_size((1, 1), size, (1, 1, size))
        return self


def check_layer_size(kernel: tuple[int, ...], channels: int, output: tuple[int, ...]) -> None:
    """Refuse a layer past a limit, before its arrays are made."""
    fan_in = math.prod(kernel) * channels
    sizes = {
        "neurons": (math.prod(output), NEURONS_LIMIT),
        "inputs a neuron": (fan_in, FAN_IN_LIMIT),
        "weights": (fan_in * output[2], WEIGHTS_LIMIT),
    }
    for what, (size, limit) in sizes.items():
        if not 1 <= size <= limit:
            raise InputError(f"a layer has {size:,} {what}, and 1 to {limit:,} work. Resize it.")


class Firing(Settings):
    """How neurons fire, which NIR does not record."""

    reset: Literal["auto", "zero", "subtract", "none"] = Field(
        "auto", description="What a spike does to the voltage. `zero` sets it to NIR's `v_reset`."
    )
    reset_timing: Literal["auto", "immediate", "delayed"] = Field(
        "auto", description="`delayed` resets in the next step."
    )
    spikes: Annotated[int, Field(ge=1, le=LEVEL_LIMIT)] | Auto = Field(
        "auto", description="The most spikes of a neuron in one step."
    )
    floor: Annotated[float, Field(le=0)] | Literal["auto", "none"] = Field(
        "auto", description="Lowest voltage, in thresholds."
    )


class LayerKeys(Firing):
    """One frozen layer. `auto` takes the section's choice, or that of calibration."""

    weight: WeightName = Field(AUTO, description="The format of its weights.")
    scale: Annotated[float, Field(gt=0)] | Auto = Field(
        "auto", description="What each neuron's largest weight is stored as."
    )
    voltage: Annotated[str, AfterValidator(_check_voltage)] = Field(
        AUTO, description="`fixedNfF`, in which the threshold is 1."
    )
    structure: Structure | None = Field(None, exclude_if=lambda value: value is None)


class Feed(Settings):
    """How a frame of levels stands for the first layer's input. The data settles it."""

    planar: bool = Field(False, description="A frame goes channel by channel.")
    unrolled: bool = Field(False, description="A raster's frames are the columns of one input.")
    signed: bool = Field(False, description="Its negative parts follow its positive parts.")
    peaks: tuple[float, ...] = Field((1.0,), description="What level 255 stands for.")


class ChainKeys(Firing):
    """A chain of frozen layers. Of its `Firing` keys, `auto` takes the framework's usual choice."""

    file: str = Field("", description="The trained network, as NIR.")
    framework: Literal["auto", "snntorch", "norse", "sinabs", "rockpool", "spikingjelly", "nir"] = (
        Field("auto", description="What wrote the file. `nir` is NIR's own equations.")
    )
    dt: Annotated[float, Field(gt=0)] | Auto = Field("auto", description="Seconds a step.")
    input_low: float = Field(0.0, description="What the network takes for input level 0,")
    input_high: float | Literal["auto", "data"] = Field(
        "auto",
        description="and for level 255. `data` keeps the data's units, as `auto` does for event "
        "counts and signed data. Otherwise `auto` is 1.",
    )
    readout: Literal["sum", "max", "last"] = Field(
        "sum", description="Over time, of the voltages of a last layer that does not spike."
    )
    feed: Feed = Field(Feed(), exclude_if=lambda value: value == Feed())
    layers: dict[str, LayerKeys] = Field({}, description="Each layer's keys, by number from 1.")

    @field_validator("layers")
    @classmethod
    def _check_numbers(cls, layers: dict[str, LayerKeys]) -> dict[str, LayerKeys]:
        for name in layers:
            if name != LAST and not re.fullmatch(r"[1-9][0-9]{0,3}", name):
                raise InputError(f"has no layer '{name}'. Number them from 1, or write 'last'.")
        return layers

    def __hash__(self) -> int:
        return hash(self.model_dump_json())


class BackboneKeys(ChainKeys):
    """Frozen layers before the rule. The file's last layer, its classifier, is left out."""

    steps: Annotated[int, Field(ge=1, le=4096)] | Auto = Field(
        "auto", description="Time steps a sample: the file's, one for each frame, or else 25."
    )
    weight: WeightName = Field(
        AUTO, description=f"The format of its weights: that of `pretrain`, or else {USUAL_WEIGHT}."
    )

    @property
    def usual_weight(self) -> str:
        """The format of the weights of each layer that names none."""
        return USUAL_WEIGHT if self.weight == AUTO else self.weight
