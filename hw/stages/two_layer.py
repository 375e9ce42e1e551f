"""A plain two-layer network in a core. It mirrors `model.stages.two_layer.inference`."""

from functools import partial

from amaranth import signed

from spikewright.hw.blocks.neuron import Lif, synaptic_drive
from spikewright.hw.sequencer.lanes import Lanes
from spikewright.hw.sequencer.lists import RowList
from spikewright.hw.sequencer.parts import Builders
from spikewright.hw.sequencer.ram import zero_if
from spikewright.hw.sequencer.schedule import SAMPLES, event
from spikewright.hw.stages.currents import current_builders, each_current
from spikewright.hw.stages.population import Population, Steps, elect
from spikewright.hw.stages.rule import RuleHardware
from spikewright.model.stages.two_layer.learner import TwoLayer

SPIKES = event("spikes")


class TwoLayerHardware(RuleHardware):
    """An imported network of two spiking layers as a stage. It only predicts."""

    takes_rasters = True

    @classmethod
    def blocks(cls, learner: TwoLayer) -> Builders:
        """The shared blocks, and this rule's own."""
        return (
            super().blocks(learner)
            | current_builders(learner)
            | {"output_lif": partial(Lif, neuron=learner.neurons[1])}
        )

    def write_program(self) -> None:
        """Classify the sample."""
        learner: TwoLayer = self.model
        p = self.program
        parts = self.parts
        network = learner.design.network
        bits = learner.design.formats.compute.bits
        self._lanes = Lanes(p, parts, "weighted_sum")
        self._steps = Steps(self, network.steps)
        self._spikes = RowList(self, "hidden.spikes", network.hidden, network.hidden)
        hidden = Population(self, "hidden", network.hidden, "lif")
        drives = parts.scratch("hidden.drives", network.hidden, bits)
        with self._steps.each():
            with p.when(self._steps.opens_frame, SAMPLES * self._steps.frames):
                with each_current(self, self._lanes, self._steps.frame) as item:
                    bias = item.fetch(parts.rams["hidden.biases"], item["neuron"])
                    item["drive"] = synaptic_drive(p.m, learner.neurons[0], item["current"], bias)
                    item.tick()
                    item.write(drives, item["neuron"], item["drive"])
            self._spikes.clear()
            with p.each("fire", network.hidden, spacing=2) as item:
                item["neuron"] = item["index"]
                item["drive"] = item.fetch(drives, item["neuron"])
                hidden.step(item, self._steps)
                hidden.store(item)
                with item.when(item["spike"], SPIKES):
                    self._spikes.append(item, row=item["neuron"])
            self._step_outputs()
        self._lanes.finish()

    def _step_outputs(self) -> None:
        learner = self.model
        lanes = self._lanes
        steps = self._steps
        weights = self.parts.rams["output.weights"]
        size = learner.shape.outputs
        formats = learner.design.formats
        neurons = self.program.count * size
        with lanes.each_word(weights):
            with lanes.sum_rows(weights, self._spikes.end, SPIKES) as item:
                self._spikes.fetch(item)
            with lanes.drain("output", neurons, spacing=2) as item:
                bias = item.fetch(self.parts.rams["output.biases"], item["neuron"])
                neuron = learner.neurons[1]._replace(weight_shift=formats.weight_shift)
                item["drive"] = synaptic_drive(self.m, neuron, lanes.widen(item["total"]), bias)
                if learner.rule.readout == "spikes":
                    votes = range(steps.steps + 1)
                    outputs = Population(self, "output", size, "output_lif", votes=votes)
                    outputs.step(item, steps)
                    item["votes"] = item["old_votes"] + item["spike"]
                    outputs.store(item)
                else:
                    shape = signed(formats.compute.bits + steps.steps.bit_length())
                    sums = self.parts.scratch("output.sums", size, {"votes": shape})
                    before = zero_if(steps.is_first, item.fetch(sums, item["neuron"]))
                    item["votes"] = before.votes + item["drive"]
                    item.write(sums, item["neuron"], item["votes"])
                item.tick()
                elect(self, item, item["votes"])
