"""What `formal` proves of a whole core. Each block carries its own specification."""

from typing import Any

from amaranth import Cat, Module, Value

from spikewright.hw.blocks.logic import all_of
from spikewright.hw.blocks.properties import holds_offers


def core_holds_offers(m: Module, pins: Any) -> Value:
    """Results and both kinds of response wait to be taken, and the bus does one thing at a time."""
    phases = [
        pins.s_axil_awready,
        pins.s_axil_arready,
        pins.bus_reading,
        pins.bus_fetching,
        pins.s_axil_bvalid,
        pins.s_axil_rvalid,
    ]
    return all_of(
        sum(phases) <= 1,
        holds_offers(m, pins.m_axis_tvalid, pins.m_axis_tready, pins.m_axis_tdata),
        holds_offers(m, pins.s_axil_bvalid, pins.s_axil_bready, pins.s_axil_bresp),
        holds_offers(
            m, pins.s_axil_rvalid, pins.s_axil_rready, Cat(pins.s_axil_rdata, pins.s_axil_rresp)
        ),
    )
