"""The keys of each section of a design, with their limits and defaults."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    create_model,
    field_validator,
    model_validator,
)

from spikewright.model.design.registry import (
    HOST_FRONT_ENDS,
    StageKind,
    find_kind,
)
from spikewright.model.design.settings import Settings, lower_case
from spikewright.model.errors import InputError
from spikewright.model.numeric.formats import (
    COMPUTE_BITS,
    WEIGHT_BITS_LIMIT,
    Fixed,
    Float32,
    Format,
    Posit,
    parse_format,
)

FLOAT_FRACTION = 16  # float32 designs count in units of 2**-16, and round only their constants
_FLOAT_RANGE = (1 << 30) - 1
LANES_LIMIT = 256
PATH_KEYS = (
    *(("data", "source"), ("backbone", "file"), ("rule", "file")),
    *(("energy", "technology"), ("energy", "memory")),
)
TABLE_KEYS = ("label_column", "ignore_columns", "keep_columns", "header", "label_case")
EVENT_KEYS = ("frames", "sensor_size", "duration")
# The keys that `load_dataset` uses.
READING_KEYS = ("source", "keep_labels", "window", "hop", "rate", *TABLE_KEYS, *EVENT_KEYS)
WINDOW_LIMIT = 1 << 20
LOWEST_RATE = 50  # any less is likelier to be in kHz
SOUND_RATE = 1000  # one channel at this rate or more is taken for sound


def _nearest_power_of_two(value: float) -> int:
    return int(2 ** round(math.log2(value)))


def _check_power_of_two(value: int) -> int:
    if value != _nearest_power_of_two(value):
        raise InputError(f"must be a power of two. The nearest is {_nearest_power_of_two(value)}.")
    return value


# What `data.source` may be besides a path. `model.data.catalogue` finds each.
KNOWN_NAMES = (
    "mnist-5k",
    "mnist",
    "fashion-mnist",
    "cifar10-features",
    "cifar100-features",
    "n-mnist",
)
PowerOfTwo = Annotated[int, Field(ge=1, le=256), AfterValidator(_check_power_of_two)]
Side = Annotated[int, Field(ge=1, le=2048)]
TimeConstant = Annotated[float, Field(ge=1, le=4096)]
Count = Annotated[int, Field(ge=1)] | Annotated[Literal["all"], BeforeValidator(lower_case)]
FormatName = Annotated[Format, PlainValidator(parse_format), PlainSerializer(str)]


class Data(Settings):
    """Where the data is, how it is read, and how it is cut into tasks."""

    source: str = Field("mnist-5k", description="A known name, or a path relative to this file.")
    scenario: Literal["class", "domain", "joint"] = Field(
        "class",
        description="One output a class; outputs shared by all tasks; or a single task.",
    )
    classes_per_task: int = Field(2, ge=1, description="Classes in each task.")
    class_order: Literal["ascending", "shuffled"] | tuple[int | str, ...] = Field(
        "ascending", description="Or a list of the labels to use, in order."
    )
    train_per_task: Count = Field("all", description="At most this many training samples a task.")
    test_per_task: Count = Field("all", description="At most this many test samples a task.")
    visits: int = Field(
        1, ge=1, le=1000, description="Times that the stream goes through the tasks."
    )
    blur: float = Field(0, ge=0, le=1, description="Share of samples moved to a random time.")
    imbalance: float = Field(1, ge=1, description="Classes are thinned by factors from 1 to this.")
    label_noise: float = Field(0, ge=0, le=1, description="Share of training labels made wrong.")
    evaluate_on: Literal["test", "validation"] = Field(
        "test", description="`validation` holds out a sixth of the training data, for tuning."
    )
    layout: Literal["vector", "raster"] = Field(
        "vector", description="`raster` reads an array's second axis as time."
    )
    frames: int = Field(3, ge=1, le=4096, description="Slices of time that an event file becomes.")
    sensor_size: tuple[Side, Side] | tuple[()] = Field(
        (), description="An event sensor's width and height, if its events do not show them."
    )
    duration: float = Field(
        0, ge=0, description="The time that a sample of events spans. At 0, the recordings choose."
    )
    window: int = Field(
        0,
        ge=0,
        le=WINDOW_LIMIT,
        description="Rows of a log, values of a sound, or events in a sample. At 0, a table's row "
        "is a sample, and recordings choose.",
    )
    hop: int = Field(
        0, ge=0, description="Rows from one window of a log to the next. At 0, half a window."
    )
    rate: int = Field(
        0,
        ge=0,
        le=192_000,
        description="Values a second of a signal. Files are converted to it, and at 0 choose it.",
    )
    label_column: Annotated[int, Field(ge=1)] | str = Field(
        "", description="A table's label column, by name or number, if it is not evident."
    )
    ignore_columns: tuple[Annotated[int, Field(ge=1)] | str, ...] = Field(
        (), description="Columns that are not features, by name or number."
    )
    keep_columns: tuple[Annotated[int, Field(ge=1)] | str, ...] = Field(
        (), description="Columns that are features, though they look like counters or times."
    )
    header: Literal["auto", "yes", "no"] = Field(
        "auto", description="Whether a row of a table names its columns."
    )
    label_case: Literal["merge", "keep"] = Field(
        "merge", description="`keep` takes a table's labels `CO` and `Co` for two classes."
    )
    keep_labels: tuple[str, ...] = Field(
        (), description="Labels that are classes, though they read like `NA`, `none` or `Total`."
    )

    @field_validator("rate")
    @classmethod
    def _check_rate(cls, rate: int) -> int:
        if 0 < rate < LOWEST_RATE:
            raise InputError(f"is in Hz, and must be {LOWEST_RATE:,} or more. Is it in kHz?")
        return rate

    @field_validator("ignore_columns", "keep_columns", "keep_labels", mode="before")
    @classmethod
    def _accept_one(cls, value: Any) -> Any:
        if isinstance(value, str | int):
            return () if value == "" else (value,)
        return value


class FrontEnd(Settings):
    """What comes before the rule. A stage of your own declares a subclass, with its keys."""

    kind: str = Field(
        "auto",
        description="`columns` for a table, `edges` for images, `filter-bank` for sound and "
        "other signals, `events`, `none` to only scale, or `auto` to choose, or your own stage.",
    )

    @property
    def stage_kind(self) -> StageKind | None:
        """The stage that these keys describe, if any."""
        return None if self.kind in HOST_FRONT_ENDS else find_kind("front_end", self.kind)


class NetworkKeys(Settings):
    """The size of the rule's network, and its time constants."""

    hidden: int = Field(200, ge=1, le=65536, description="Hidden neurons.")
    steps: int = Field(16, ge=1, le=4096, description="Time steps a sample.")
    top_k: int = Field(10, ge=1, le=1024, description="Neurons in the top-K mask.")
    trace_tau: TimeConstant = Field(10, description="Time constant of spike traces, in steps.")
    threshold_max: float = Field(2.0, gt=0, description="Where the variable threshold stops.")
    threshold_spikes: int = Field(
        200_000, ge=1, le=10**9, description="Accepted spikes that take it there (SA-SNN's p)."
    )
    spare_outputs: int = Field(
        0, ge=0, le=10_000, description="Classes that can be added after training."
    )


class NeuronSettings(Settings):
    """A layer's spiking neurons. docs/model.md gives their equations."""

    kind: Literal["if", "lif", "cuba"] = Field("if", description="`cuba` is the current-based LIF.")
    leak: Literal["shift", "multiplier"] = Field(
        "shift", description="A shift needs time constants that are powers of two."
    )
    tau_membrane: TimeConstant = Field(16, description="In steps (`lif`, `cuba`).")
    tau_synapse: TimeConstant = Field(8, description="In steps (`cuba`).")
    resistance: int = Field(1, ge=1, le=64, description="Gain from current to voltage (`cuba`).")
    threshold: float = Field(1.0, gt=0, description="The neuron fires at or above it.")
    floor: Annotated[float, Field(le=0)] | Literal["none"] = Field(
        "none", description="Lowest voltage."
    )
    bias: float = Field(0.0, description="Added to every step's input.")
    reset: Literal["zero", "subtract", "none"] = Field(
        "subtract", description="What a spike does to the voltage."
    )
    reset_timing: Literal["immediate", "delayed"] = Field(
        "immediate", description="`delayed` resets in the next step, as snnTorch does."
    )
    refractory: int = Field(0, ge=0, le=255, description="Steps that a spike holds the voltage.")

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        used = {"if": [], "lif": ["tau_membrane"], "cuba": ["tau_membrane", "tau_synapse"]}
        for key in used[self.kind] if self.leak == "shift" else []:
            tau = getattr(self, key)
            if tau != _nearest_power_of_two(tau):
                raise InputError(
                    f"{key} = {tau:g} is not a power of two, as a shift leak needs. "
                    f"Use {_nearest_power_of_two(tau)}, or leak = 'multiplier'."
                )
        if self.refractory and self.reset_timing == "delayed":
            raise InputError(
                "a delayed reset cannot be held. Use refractory = 0 or reset_timing = 'immediate'."
            )
        return self


class Formats(Settings):
    """The number formats in which weights are stored, and in which neurons compute."""

    weight: FormatName = Field(Posit(8, 1), description="`positNeE`, `fixedNfF` or `float32`.")
    compute: FormatName = Field(
        Fixed(16, 12), description="`fixedNfF`. Weights in `float32` are computed in `float32`."
    )
    rounding: Literal["nearest", "stochastic"] = Field(
        "stochastic", description="How a weight that learns on chip is rounded."
    )
    weight_scale: PowerOfTwo = Field(1, description="Weights are stored times this power of two.")

    @model_validator(mode="before")
    @classmethod
    def _compute_floats_in_float(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and str(keys.get("weight")).strip().lower() == "float32":
            return keys | {"compute": "float32"}
        return keys

    @model_validator(mode="after")
    def _check_widths(self) -> Self:
        weight = self.weight
        compute = self.compute
        if isinstance(weight, Float32):
            return self
        if isinstance(weight, Fixed) and weight.bits > WEIGHT_BITS_LIMIT:
            nearest = Fixed(WEIGHT_BITS_LIMIT, min(weight.fraction, WEIGHT_BITS_LIMIT - 1))
            raise InputError(f"weight = '{weight}' is too wide. The nearest is '{nearest}'.")
        if not isinstance(compute, Fixed) or compute.bits not in COMPUTE_BITS:
            raise InputError(
                f"compute = '{compute}' must be fixed point of {COMPUTE_BITS[0]} to "
                f"{COMPUTE_BITS[-1]} bits, such as 'fixed16f12', unless weight = 'float32'."
            )
        return self

    @property
    def is_float(self) -> bool:
        """Whether this is the reference in floats, which has no hardware."""
        return isinstance(self.weight, Float32)

    @property
    def fraction(self) -> int:
        """The fraction bits of a computed value."""
        return self.compute.fraction if isinstance(self.compute, Fixed) else FLOAT_FRACTION

    @property
    def one(self) -> int:
        """The computed value that stands for 1."""
        return 1 << self.fraction

    @property
    def high(self) -> int:
        """The highest computed value."""
        return self.compute.max_code if isinstance(self.compute, Fixed) else _FLOAT_RANGE

    @property
    def low(self) -> int:
        """The lowest computed value."""
        return -self.high - 1

    @property
    def weight_shift(self) -> int:
        """The shift that undoes `weight_scale`."""
        return self.weight_scale.bit_length() - 1

    def constant(self, value: float, name: str) -> int:
        """A design's constant in the compute format, which must be able to hold it."""
        if abs(value) * self.one > self.high or (value and not round(value * self.one)):
            size = min(max(abs(value), 1 / self.one), self.high / self.one)
            raise InputError(
                f"{name} = {value:g} does not fit formats.compute = '{self.compute}'. The nearest "
                f"that does is {math.copysign(size, value):g}; or choose another format."
            )
        return round(value * self.one)


class Rule(Settings):
    """A learning rule's own keys. Each learner declares a subclass."""

    kind: str = Field(description="The learner.")

    def input_files(self) -> list[str]:
        """The files that the rule reads, besides the data."""
        return []

    @classmethod
    def with_defaults(cls, **defaults: Any) -> type[Self]:
        """The same keys, limits and descriptions, with other defaults."""
        fields: dict[str, Any] = {}
        for key, default in defaults.items():
            old = cls.model_fields[key]
            kind = Annotated[old.annotation, Field(description=old.description), *old.metadata]  # type: ignore[name-defined]
            fields[key] = (kind, default)
        return create_model(cls.__name__, __base__=cls, **fields)


class HardwareKeys(Settings):
    """How a core is built. None of these changes a result."""

    lanes: int = Field(
        16, ge=1, le=LANES_LIMIT, description="Neurons in parallel, and values in a word."
    )
    layout: Literal["by-input", "by-neuron"] = Field(
        "by-input",
        description="A word of `selective`'s weights is of one input, or, with no glance, of one "
        "neuron.",
    )
    slots: Literal[1, 2, 4, 8] = Field(
        1, description="The most values a cycle at the input (up to 4), and in a `by-neuron` rule."
    )
    pooling: Literal["parallel", "serial"] = Field(
        "parallel", description="`edges` keeps up with its input, or is 25 times slower and small."
    )
    top_k: Literal["queue", "search"] = Field(
        "queue", description="`selective`'s mask: one pass, or 15 passes in far less logic."
    )
    counter_bits: int = Field(
        32, ge=0, le=32, description="Width of the core's activity counters. 0 leaves them out."
    )
    host_ports: bool = Field(
        True, description="Samples by AXI-Lite, an interrupt, streams of state, and forgetting."
    )


class Energy(Settings):
    """The prices and the clock of the estimate."""

    technology: str = Field(
        "ihp-130nm", description="A shipped name, a technology file, or Liberty files."
    )
    memory: str = Field("", description="Another technology, to price the memories alone.")
    clock_mhz: float = Field(50.0, ge=0.001, le=10_000, description="Sets latency and leakage.")
    samples_per_second: float = Field(
        1.0, ge=0, le=1e9, description="Samples that an always-on device classifies, for its power."
    )
