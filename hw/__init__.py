"""Amaranth components. Those named here are for use in your own designs and stages."""

from spikewright.hw.blocks.block import Block
from spikewright.hw.blocks.posit_decoder import PositDecoder
from spikewright.hw.blocks.posit_encoder import PositEncoder
from spikewright.hw.blocks.top_k import Score, TopK
from spikewright.hw.sequencer.schedule import SAMPLES, event
from spikewright.hw.stages.rule import RuleHardware
from spikewright.hw.stages.stage import StageHardware
from spikewright.model.numeric.formats import Fixed, Posit

__all__ = [
    "SAMPLES",
    "Block",
    "Fixed",
    "Posit",
    "PositDecoder",
    "PositEncoder",
    "RuleHardware",
    "Score",
    "StageHardware",
    "TopK",
    "event",
]
