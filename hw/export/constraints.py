"""Timing constraints as SDC, for any tool and process."""

_CONSTRAINTS = """\
# Times are in ns. What lies outside the block may take a quarter of the cycle at each port.
create_clock -name clk -period {period:.6g}{clock_port}
set_input_delay {outside:.6g} -clock clk {inputs}
set_output_delay {outside:.6g} -clock clk [all_outputs]
"""


def timing_constraints(
    clock_mhz: float, inputs: list[str] | None = None, *, has_clock: bool = True
) -> str:
    """One clock named `clk`, and the delays outside the ports. A process adds its own lines.

    Args:
        clock_mhz: The clock's frequency.
        inputs: The input ports other than the clock, as patterns. Without them the constraints
            use `all_inputs -no_clocks`, which not every tool knows.
        has_clock: The module has a port `clk`. Otherwise the clock is virtual.
    """
    period = 1000 / clock_mhz
    return _CONSTRAINTS.format(
        period=period,
        outside=period / 4,
        clock_port=" [get_ports clk]" if has_clock else "",
        inputs=f"[get_ports {{{' '.join(inputs)}}}]" if inputs else "[all_inputs -no_clocks]",
    )
