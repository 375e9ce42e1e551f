"""PositCL's memories, and the accesses, operations and cycles that its events come to."""

from spikewright.model.activity import Events, Memory, Phase, Workload
from spikewright.model.design import Design
from spikewright.model.learner import Shape
from spikewright.model.learners.positcl.rule import PositCLRule
from spikewright.model.learners.positcl.units import meta_bits


def declare_memories(design: Design, rule: PositCLRule, shape: Shape) -> dict[str, Memory]:
    formats, hidden, steps = design.formats, design.network.hidden, design.network.steps
    weight, compute = formats.weight.bits, formats.compute.bits
    memories = [
        Memory("sample", shape.frames, shape.inputs, 8, retained=False),
        Memory("hidden.feedback", shape.outputs, hidden, compute),
        Memory("error_neurons", 2, shape.outputs, compute, retained=False),
        Memory("votes", 1, shape.outputs, steps.bit_length(), retained=False),
    ]
    if rule.has_metaplasticity:
        memories.append(Memory("input.traces", 1, shape.inputs, compute, retained=False))
    for name, rows, size, neuron in (
        ("hidden", shape.inputs, hidden, design.neuron),
        ("output", hidden, shape.outputs, rule.output_neuron),
    ):
        memories += [
            Memory(f"{name}.weights", rows, size, weight),
            Memory(f"{name}.neurons", 1, size, neuron.state_bits(compute), retained=False),
            Memory(f"{name}.errors", 1, size, compute, retained=False),
        ]
        if rule.has_metaplasticity:
            meta = 32 if formats.is_float else meta_bits(formats)
            memories += [
                Memory(f"{name}.metas", rows, size, meta),
                Memory(f"{name}.traces", 1, size, compute, retained=False),
            ]
        if rule.consolidation_rate:
            count_bits = (steps * rule.consolidate_every).bit_length()
            memories += [
                Memory(f"{name}.references", rows, size, weight),
                Memory(f"{name}.spike_counts", 1, size, count_bits),
            ]
        if rule.accumulate_samples:
            memories += [
                Memory(f"{name}.gradients", rows, size, compute),
                Memory(f"{name}.pending", rows, 1, 1),
            ]
    return {memory.name: memory for memory in memories}


class _LayerSchedule:
    """Adds one layer's work, pass by pass."""

    def __init__(
        self, work: Workload, memories: dict[str, Memory], events: Events, codec: list[str]
    ) -> None:
        self.work, self.memories, self.events = work, memories, events
        self.decoder, self.encoder = codec
        self.weights = memories["weights"]

    def forward(self, steps: int, neuron_block: str) -> None:
        rows = self.events["spikes_in"]
        self.work.access(self.weights, "read", rows)
        self.work.operate(rows * self.weights.columns, self.decoder, "accumulator")
        self.work.modify(self.memories["neurons"], steps)
        self.work.operate(steps * self.weights.columns, neuron_block)
        self.work.sweep(self.weights, rows + 2 * steps)

    def errors(self, steps: int) -> None:
        self.work.modify(self.memories["errors"], steps)
        self.work.operate(steps * self.weights.columns, "error_accumulator")

    def accumulation(self) -> None:
        gradients, pending = self.memories["gradients"], self.memories["pending"]
        rows, adds = self.events["gradient_rows"], self.events["gradient_adds"]
        self.work.modify(gradients, rows, adds)
        self.work.operate(adds, "accumulator")
        self.work.access(pending, "write", rows)
        emptied = self.events["update_rows"] - self.events["consolidations"] * gradients.rows
        self.work.modify(gradients, emptied)
        self.work.modify(pending, emptied)
        self.work.sweep(gradients, rows, 2)

    def updates(self) -> None:
        rows, updates = self.events["update_rows"], self.events["updates"]
        self.work.access(self.weights, "read", rows, updates)
        self.work.operate(updates, self.decoder, "synapse_update", "random")
        self.work.operate(self.events["encodes"], self.encoder)
        self.work.access(self.weights, "write", rows, self.events["weight_writes"])
        self.work.sweep(self.weights, rows, 2)

    def metaplasticity(self, steps: int) -> None:
        metas, events = self.memories["metas"], self.events
        self.work.modify(self.memories["traces"], steps)
        self.work.operate(steps * metas.columns, "trace")
        self.work.access(metas, "read", events["update_rows"], events["updates"])
        self.work.operate(events["updates"], "exponential")
        self.work.modify(metas, events["meta_rows"], events["meta_raises"])
        self.work.operate(events["meta_raises"], "metaplasticity", "random")
        self.work.sweep(metas, events["meta_rows"], 2)

    def consolidation(self) -> None:
        """The pull on the weights is among `updates`; this is finding it, and moving references."""
        references, events = self.memories["references"], self.events
        rows = events["consolidations"] * references.rows
        moves = events["pulls"] + events["follows"]
        self.work.modify(self.memories["spike_counts"], events["spikes_out"], events["spikes_out"])
        self.work.access(self.memories["spike_counts"], "read", rows)
        for memory in (self.weights, references):
            self.work.access(memory, "read", rows)
            self.work.operate(moves, self.decoder)
        self.work.operate(moves, "consolidation")
        self.work.operate(events["follows"], "synapse_update", "random")
        self.work.operate(events["reference_encodes"], self.encoder)
        self.work.access(references, "write", rows, events["reference_writes"])
        self.work.sweep(references, rows, 2)


def _of_layer(table: dict[str, Memory] | Events, layer: str) -> dict:  # type: ignore[type-arg]
    prefix = f"{layer}."
    return {key.removeprefix(prefix): item for key, item in table.items() if key.startswith(prefix)}


def schedule_sample(
    design: Design, rule: PositCLRule, shape: Shape, codec: list[str], phase: Phase, events: Events
) -> Workload:
    memories, steps = declare_memories(design, rule, shape), design.network.steps
    work = Workload(design.hardware.lanes)
    work.access(memories["sample"], "write", shape.frames)
    work.access(memories["sample"], "read", steps, events["input_steps"])
    work.operate(events["input_steps"], "random")
    work.sweep(memories["sample"], steps + shape.frames)
    work.modify(memories["votes"], events["output.spikes_out"], events["output.spikes_out"])
    for name, neuron_block in (("hidden", "lif"), ("output", "output_lif")):
        layer = _LayerSchedule(work, _of_layer(memories, name), _of_layer(events, name), codec)
        layer.forward(steps, neuron_block)
        if phase == "inference":
            continue
        layer.errors(steps)
        layer.updates()
        if rule.accumulate_samples:
            layer.accumulation()
        if rule.has_metaplasticity:
            layer.metaplasticity(steps)
        if rule.consolidation_rate:
            layer.consolidation()
    if phase == "train":
        work.modify(memories["error_neurons"], 2 * steps)
        work.operate(2 * steps * shape.outputs, "error_neuron")
        work.operate(steps, "random")
        work.access(memories["hidden.feedback"], "read", events["error_spikes"])
        work.operate(events["error_spikes"] * design.network.hidden, "accumulator")
        if rule.has_metaplasticity:
            work.modify(memories["input.traces"], steps, events["input_steps"])
            work.operate(events["input_steps"], "trace")
    return work
