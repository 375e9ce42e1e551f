"""Amaranth components. Those named here are for use in your own designs."""

from spikewright.hw.posit_decoder import PositDecoder
from spikewright.hw.posit_encoder import PositEncoder
from spikewright.hw.top_k import Score, TopK
from spikewright.model.formats import Fixed, Posit

__all__ = ["Fixed", "Posit", "PositDecoder", "PositEncoder", "Score", "TopK"]
