"""Amaranth components. Those named here are for use in your own designs."""

from spikewright.hw.blocks.posit_decoder import PositDecoder
from spikewright.hw.blocks.posit_encoder import PositEncoder
from spikewright.hw.blocks.top_k import Score, TopK
from spikewright.model.numeric.formats import Fixed, Posit

__all__ = ["Fixed", "Posit", "PositDecoder", "PositEncoder", "Score", "TopK"]
