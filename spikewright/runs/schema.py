"""The keys of each step's result, which is a plain dictionary and the content of its JSON file.

docs/runs.md describes them for users. This module imports nothing heavy.
"""

from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

if TYPE_CHECKING:
    from spikewright.model.stages.activity import Events, Phase

type Activity = dict[Phase, Events]  # mean events a sample


class MadeFrom(TypedDict, total=False):
    """A result's inputs other than its design, as far as it depends on them. Texts are hashes."""

    data: str
    checkpoint: str
    verilog: str
    technology: str
    layout: str  # a routed netlist and its SPEF
    energy: dict[str, Any]  # the design's [energy] keys
    overridden: bool  # whether the caller chose other prices than those


class Stamp(TypedDict):
    """The keys that every result starts with."""

    format_version: int
    design: str  # its fingerprint
    hardware: NotRequired[dict[str, Any]]  # its [hardware] keys, which training does not depend on
    made_from: MadeFrom


class BaselineRecord(TypedDict):
    """A plain classifier's score, and how many samples it was given."""

    accuracy: float
    train_samples: int
    test_samples: int


class CodebookRecord(TypedDict):
    """A run's labels and input coding, as `Codebook.as_keys` gives them."""

    labels: list[Any]
    label_meanings: list[list[Any]]
    feature_shape: list[int]
    feature_names: list[str]
    columns: dict[str, Any] | None
    input_coding: dict[str, Any]
    faintest_sample: float
    rate: int  # of sound, or 0
    hop: int  # between the windows of a log, or 0
    sensor: list[float] | None  # of events: its width and height, and a sample's duration


class MistakeRecord(TypedDict):
    """How many samples of one class got one wrong answer."""

    label: Any
    answer: Any
    samples: int


class ConfidenceRecord(TypedDict):
    """The confidences of samples of learned classes, and of unseen ones."""

    threshold: float
    known_histogram: list[int]  # in equal steps from 0 to 1
    unseen_histogram: list[int]
    unseen_classes: list[Any]
    known_flagged: float | None  # the share that is below the threshold
    unseen_flagged: float | None
    area_under_roc: float | None


class Scores(TypedDict):
    """A network's answers to labelled samples, by class."""

    classes: list[Any]  # the network's, and then those that only the samples have
    samples_by_class: dict[str, int]
    accuracy_by_class: dict[str, float]
    confusion_matrix: list[list[int]] | None  # [label][answer]; None for very many classes
    commonest_mistakes: list[MistakeRecord]
    confidence: ConfidenceRecord | None


class EvaluateResult(Stamp, Scores):
    """What `evaluate` writes."""

    accuracy: float
    samples: int
    source: str


class ChangeRecord(TypedDict):
    """One use of `learn` or `forget`."""

    step: str
    made_from: MadeFrom  # the checkpoint before it, and any samples
    source: str  # the name of their file
    samples: int
    classes: list[Any]  # learned or forgotten
    new_classes: list[Any]


class LifeResult(Stamp):
    """`life.json`: what a network has learned and forgotten since training."""

    labels: list[Any]
    free_outputs: int
    history: list[ChangeRecord]


class LayerRecord(TypedDict):
    """A frozen layer. A rate is a neuron's mean spikes in a step, or None if it does not spike."""

    name: str
    neuron: str
    size: list[int]  # rows, columns and channels
    weight: str
    voltage: str
    state_bytes: int
    spike_rate_in_floats: float | None
    spike_rate: float | None


class TrainResult(Stamp, CodebookRecord):
    """`train.json`."""

    accuracy: float
    baselines: dict[str, BaselineRecord]
    forgetting: float
    accuracy_matrix: list[list[float | None]]
    tasks: list[list[Any]]  # the classes of each
    train_samples: int
    test_samples: int
    choices: list[str]
    data_checksum: str
    shape: dict[str, int]  # the fields of a `Shape`
    state_bytes: int
    warnings: list[str]
    activity: Activity
    activity_by_task: list[Events]
    scores: NotRequired[Scores]  # absent in runs of earlier versions
    held_out: NotRequired[bool]  # the data had no test set, so one was split off
    layers: NotRequired[list[LayerRecord]]


class CheckRecord(TypedDict):
    """The simulation of one block, or of the core, against the model."""

    passed: bool
    comparisons: int
    cycles: int
    stimulus: dict[str, int]
    verilog_sha256: str
    failure: str | None
    waveform: str | None


class CoreTotals(TypedDict, total=False):
    """The length of a core's simulation. It is absent if only blocks were checked."""

    samples: int
    cycles: int
    cycles_per_sample: dict[str, float]  # by phase; only the compiled simulator measures it


class SimResult(Stamp, CoreTotals):
    """`sim.json`."""

    passed: bool
    comparisons: int
    rtl: str | None  # the name of the user's own file
    blocks: dict[str, CheckRecord]


class CostRecord(TypedDict):
    """One term of a sample's energy: `count` times `pj_each`."""

    name: str
    phase: Phase
    kind: str
    part: str
    count: float
    pj_each: float
    source: str


class AveragePower(TypedDict, total=False):
    """The power of an always-on device. Format version 1 had none."""

    samples_per_second: float
    average_power_mw: float | None  # None if the core cannot keep up
    average_power_mw_by_cause: dict[str, float]


class EnergySummary(AveragePower):
    """What `Estimate.summarise` gives. A phase that does not run on the chip has None."""

    clock_mhz: float
    lanes: int
    items: list[CostRecord]
    train_pj_per_sample: float | None
    train_cycles_per_sample: float | None
    train_latency_us: float | None
    train_power_mw: float | None
    train_pj_per_synaptic_operation: float | None
    inference_pj_per_sample: float | None
    inference_cycles_per_sample: float | None
    inference_latency_us: float | None
    inference_power_mw: float | None
    inference_pj_per_synaptic_operation: float | None
    area_um2: dict[str, float]  # of "logic" and of "memory", where the technology has it
    leakage_nw: dict[str, float]
    has_rtl: bool
    warnings: list[str]


class CellsRecord(TypedDict):
    """The cells of one copy of a block, and the area of all copies."""

    by_type: dict[str, int]
    depth: int
    clock_sinks: NotRequired[int]  # format version 1 had none
    cells: int
    copies: int
    area_um2: float | None


class MemoryRecord(TypedDict):
    """A memory's size, and how it was priced."""

    name: str
    depth: int
    width: int
    bytes: int
    retained: bool
    tiling: str | None
    outside: str | None  # how it lies outside the range of the prices


class Inventory(TypedDict):
    """What `Estimate.inventory` gives: the parts of a core."""

    blocks: dict[str, CellsRecord]
    memories: list[MemoryRecord]


class NetlistRecord(TypedDict):
    """A core that was mapped to a Liberty library."""

    cells: int
    flip_flops: int
    clock_gates: int
    critical_path_ns: float


class PhaseComparison(TypedDict):
    """The pJ a sample of the estimate and of the simulated gates, on the same samples."""

    samples: int
    logic_pj_estimated: float
    logic_pj_gate_level: float
    clock_pj_estimated: float
    clock_pj_gate_level: float


class OpenStaRecord(TypedDict):
    """OpenSTA's figures for the mapped core."""

    critical_path_ns: float
    leakage_nw: float


class GateCheck(TypedDict):
    """The second opinions of `energy --check`."""

    phases: dict[Phase, PhaseComparison]
    yosys_area_um2: float
    opensta: OpenStaRecord | None


class GateFigures(TypedDict, total=False):
    """What a Liberty library adds: `netlist`, and with `--check` the rest."""

    netlist: NetlistRecord
    logic_pj_estimated: float
    logic_pj_gate_level: float
    check: GateCheck


class EnergyResult(Stamp, EnergySummary, Inventory, GateFigures):
    """`energy.json`."""

    technology: str
    train_pj_by_task: list[dict[str, float]]  # by kind of cost
    inference_pj_by_layer: NotRequired[dict[str, float]]  # of frozen layers


class ProofRecord(TypedDict):
    """Whether a claim was proved, and if not, why."""

    proved: bool
    failure: str | None


class FormalResult(Stamp):
    """`formal.json`."""

    passed: bool
    proofs: dict[str, ProofRecord]


class ResourceRecord(TypedDict):
    """The use of one kind of an FPGA's cells, as nextpnr reports it."""

    used: int
    available: int


class FpgaResult(Stamp):
    """`fpga.json`. A phase that does not run on the chip has None."""

    board: str
    passed: bool
    clock_mhz: int
    fmax_mhz: float
    cycles_per_training_sample: float | None
    training_samples_per_second: float | None
    training_samples_per_second_over_uart: float | None
    cycles_per_inference_sample: float | None
    inference_samples_per_second: float | None
    inference_samples_per_second_over_uart: float | None
    resources: dict[str, ResourceRecord]
    bitstream: str | None


class LayoutPartRecord(TypedDict):
    """A block, a memory, `control` or `clock` after layout. The clock's area is in the others'."""

    area_um2: float
    pj_per_sample: dict[Phase, float]


class LayoutPhaseRecord(TypedDict):
    """The pJ of a sample that the routed netlist took, and of the same before layout.

    `logic` is all standard cells and wires: the clock tree and memories of flip-flops too.
    """

    samples: int
    macros_pj: float
    logic_pj_post_layout: float
    logic_pj_estimated: float  # from the Liberty files
    logic_pj_table: float  # from the process's table


class PowerRecord(TypedDict):
    """The dynamic mW of the cells and wires while they work, from one netlist, SPEF and SAIF."""

    ours: float
    openroad: float  # with one table of energy for each input pin
    openroad_library_as_is: float


class LayoutFigures(TypedDict, total=False):
    """What placing and routing adds. Detailed routing alone has `checks`, and a core the rest."""

    hold_slack_ns: float
    wire_um: float
    checks: dict[str, int]  # the violations of each kind
    parts: dict[str, LayoutPartRecord]
    phases: dict[Phase, LayoutPhaseRecord]
    dynamic_mw: PowerRecord
    idle_pj_per_cycle: float


class AsicResult(Stamp, LayoutFigures):
    """`asic.json`. A figure is None if the flow stopped before it is known."""

    passed: bool
    failures: list[str]
    process: str
    block: str
    until: str
    clock_mhz: float
    memories: dict[str, str]  # what each is built of
    die_um: list[float]
    area_um2: float  # of the die
    comparisons: int  # with the model
    slack_ns: float | None  # of setup
    violations: int | None  # of routing and antenna rules
    logic_pj_estimated: float | None  # of one learned and one predicted sample
    logic_pj_post_layout: float | None
    warnings: list[str]


class PointRecord(TypedDict):
    """One point of a sweep. A figure is None if the point failed, or has no such figure."""

    point: int
    file: str | None
    accuracy: float | None
    energy_pj: float | None
    changes: dict[str, Any]
    failure: str | None
    accuracies: list[float]
    test_accuracies: list[float]
    train_pj: float | None
    inference_pj: float | None
    area_um2: float | None
    cells: int | None
    memory_bytes: int | None
    unmet: list[str]
    on_front: bool
    technology: NotRequired[str]  # absent if the changes give no valid design


class ConstraintsRecord(TypedDict):
    """What a point must meet to be on the front."""

    min_accuracy: float | None
    max_bytes: int | None
    board: str | None


class SweepResult(Stamp):
    """`sweep.json`."""

    vary: dict[str, list[Any]]
    seeds: int
    trials: int | None
    constraints: ConstraintsRecord
    space: str  # a hash of the design and `vary`
    points: list[PointRecord]
    name: str
    technology: str


class FaultRecord(TypedDict):
    """One injected fault. `reason` is the failure that caught it, or why it survived."""

    target: str
    fault: str
    caught: bool
    reason: str


class MutateResult(Stamp):
    """`mutate.json`."""

    seed: int
    mutants: int
    caught: int
    passed: bool
    faults: list[FaultRecord]


class FlowResults(TypedDict):
    """What `Flow.run` gives: the result of each step that the design's rule allows."""

    train: TrainResult
    sim: NotRequired[SimResult]
    energy: NotRequired[EnergyResult]


REQUIRED_KEYS = {  # a step's file that lacks one is damaged
    "train": TrainResult.__required_keys__,
    "sim": SimResult.__required_keys__,
    "energy": EnergyResult.__required_keys__,
    "formal": FormalResult.__required_keys__,
    "fpga": FpgaResult.__required_keys__,
    "asic": AsicResult.__required_keys__,
    "sweep": SweepResult.__required_keys__,
    "mutate": MutateResult.__required_keys__,
    "life": LifeResult.__required_keys__,
    "evaluate": EvaluateResult.__required_keys__,
}
