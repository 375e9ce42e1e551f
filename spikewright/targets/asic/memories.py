"""Verilog that builds a core's memories of macros or of flip-flops.

Each module has the ports of the one that it replaces, and behaves the same in every cycle.
"""

from spikewright.energy.macro_pins import MacroPins
from spikewright.energy.technology import Macro
from spikewright.energy.tiling import Tiling
from spikewright.hw.sequencer.ram import ram_ports
from spikewright.hw.sequencer.words import depth_of, values_per_word, width_of
from spikewright.model.stages.activity import Memory, bits_for

_MODEL = """\
`ifndef SYNTHESIS
  reg [{macro.bits}-1:0] words[0:{macro.words}-1];
  reg [{macro.bits}-1:0] held, merged;
  integer n;
  assign {pins.output} = held;
  always @(posedge {pins.clock})
    if ({allowed}) begin
      merged = words[{pins.address}];
      if ({write}) begin
        for (n = 0; n < {macro.bits}; n = n + 1) if ({chosen}) merged[n] = {pins.data}[n];
        words[{pins.address}] <= merged;
      end else if ({read}) held <= merged;
    end
`endif
"""


def macro_instance(bank: int, column: int) -> str:
    """The name of one macro's instance in its memory's module."""
    return f"sram_{bank}_{column}"


def _bus_widths(macro: Macro) -> dict[str, int]:
    masks = -(-macro.bits // macro.mask_bits)
    return {"address": bits_for(macro.words - 1), "data": macro.bits, "mask": masks, "": 1}


def _control(pin: str | None, signal: str) -> dict[str, str]:
    """The connection of a control pin, which may be absent or active low."""
    if pin is None:
        return {}
    return {pin[1:]: f"~({signal})"} if pin.startswith("!") else {pin: signal}


def _behaviour(macro: Macro, pins: MacroPins) -> str:
    """What `pins` says of a macro. With a pin tied wrongly, it does nothing."""

    def active(pin: str | None) -> str:
        return pin.replace("!", "~") if pin else "1'b1"

    tied = [f"{'&' if level else '~|'}{pin}" for pin, _, level in pins.ties()]
    step = macro.mask_bits
    return _MODEL.format(
        pins=pins,
        macro=macro,
        allowed=" && ".join(f"({each})" for each in [active(pins.enable), *tied]),
        write=active(pins.write),
        read=active(pins.read),
        chosen=f"{active(pins.mask)}[n/{step}]" if pins.mask else "1'b1",
    )


def macro_model(macro: Macro, pins: MacroPins) -> str:
    """A module with a macro's ports, and outside synthesis its behaviour."""
    widths = _bus_widths(macro)
    inputs = [(pins.clock, ""), (pins.enable, ""), (pins.read, ""), (pins.write, "")]
    inputs += [(pins.address, "address"), (pins.data, "data"), (pins.mask, "mask")]
    inputs += [(pin, bus) for pin, bus, _ in pins.ties()]
    ports = [
        f"input {f'[{widths[bus] - 1}:0] ' if bus else ''}{pin.lstrip('!')}"
        for pin, bus in inputs
        if pin
    ]
    ports.append(f"output [{macro.bits - 1}:0] {pins.output}")
    listed = ",\n    ".join(ports)
    return f"module {macro.name} (\n    {listed}\n);\n{_behaviour(macro, pins)}endmodule\n"


def _instance(tiling: Tiling, pins: MacroPins, bank: int, column: int) -> str:
    macro = tiling.macro
    widths = _bus_widths(macro)
    bits = f"[{column * macro.bits}+:{macro.bits}]"
    masks = f"masks[{column * widths['mask']}+:{widths['mask']}]"
    chosen = f"chosen[{bank}]"
    # A macro with no mask holds one value alone, and rests while others are written.
    writes = f"{chosen} & write" + ("" if pins.mask else f" & (|{masks})")
    reads = f"{chosen} & ~write"
    wires = {
        pins.clock: "clk",
        **_control(pins.enable, f"({reads}) | ({writes})"),
        **_control(pins.read, reads),
        **_control(pins.write, writes),
        pins.address: "row",
        pins.data: f"slots{bits}",
        **_control(pins.mask, masks),
        pins.output: f"bank_{bank}{bits}",
        **{pin: f"{{{widths[bus]}{{1'b{level}}}}}" for pin, bus, level in pins.ties()},
    }
    listed = ",\n".join(f"      .{pin}({signal})" for pin, signal in wires.items())
    return f"  {macro.name} {macro_instance(bank, column)} (\n{listed}\n  );"


def _concatenate(parts: list[str]) -> str:
    """Verilog for `parts` side by side, the first in the lowest bits."""
    return "{" + ", ".join(reversed(parts)) + "}"


def _padded(signal: str, bits: int, width: int) -> str:
    return signal if bits == width else f"{{{width - bits}'b0, {signal}}}"


def _held_data(memory: Memory, lanes: int) -> str:
    """The line that keeps the long wires of `data` still between writes."""
    width = width_of(memory, lanes)
    return f"  wire [{width - 1}:0] data = write_data & {{{width}{{enable & write}}}};"


def _decode(tiling: Tiling, address_bits: int) -> list[str]:
    """The lines that split an address into the `chosen` bank and the `row` in it."""
    words = tiling.macro.words
    row_bits = bits_for(words - 1)
    if tiling.banks == 1:
        return [
            "  wire [0:0] chosen = enable;",
            f"  wire [{row_bits - 1}:0] row = {_padded('address', address_bits, row_bits)};",
        ]
    bank_bits = bits_for(tiling.banks - 1)
    chosen = [f"enable && bank == {bank_bits}'d{bank}" for bank in range(tiling.banks)]
    is_power = words == 1 << row_bits
    bank = f"address[{address_bits - 1}:{row_bits}]" if is_power else f"address / {words}"
    row = f"address[{row_bits - 1}:0]" if is_power else f"address % {words}"
    return [
        f"  wire [{bank_bits - 1}:0] bank = {bank};",
        f"  wire [{tiling.banks - 1}:0] chosen = {_concatenate(chosen)};",
        f"  wire [{row_bits - 1}:0] row = {row};",
        f"  reg [{bank_bits - 1}:0] read_bank;",
        "  always @(posedge clk) if (enable && !write) read_bank <= bank;",
    ]


def macro_memory(memory: Memory, lanes: int, module: str, tiling: Tiling, pins: MacroPins) -> str:
    """The Verilog module `module`, which holds `memory` in the macros of `tiling`."""
    macro = tiling.macro
    values = range(values_per_word(memory, lanes))
    bits = memory.bits
    slot = tiling.slot_bits
    width = tiling.across * macro.bits
    mask_width = tiling.across * _bus_widths(macro)["mask"]
    masks_a_slot = slot // macro.mask_bits if len(values) > 1 else -(-slot // macro.mask_bits)
    slots = [_padded(f"data[{value * bits}+:{bits}]", bits, slot) for value in values]
    masks = [f"{{{masks_a_slot}{{mask[{value}]}}}}" for value in values]
    word = "".join(f"read_bank == {bank} ? bank_{bank} : " for bank in range(tiling.banks - 1))
    lines = [
        f"// {str(tiling).replace('×', 'x')}: banks, and macros across a word.",
        ram_ports(memory, lanes, module, "wire"),
        _held_data(memory, lanes),
        *_decode(tiling, bits_for(depth_of(memory, lanes) - 1)),
        f"  wire [{width - 1}:0] slots = "
        f"{_padded(_concatenate(slots), len(values) * slot, width)};",
        f"  wire [{mask_width - 1}:0] masks = "
        f"{_padded(_concatenate(masks), len(values) * masks_a_slot, mask_width)};",
        *(f"  wire [{width - 1}:0] bank_{bank};" for bank in range(tiling.banks)),
        f"  wire [{width - 1}:0] word = {word}bank_{tiling.banks - 1};",
        f"  assign read_data = {_concatenate([f'word[{n * slot}+:{bits}]' for n in values])};",
        *(
            _instance(tiling, pins, bank, column)
            for bank in range(tiling.banks)
            for column in range(tiling.across)
        ),
        "endmodule\n",
    ]
    return "\n".join(lines)


def flip_flop_memory(memory: Memory, lanes: int, module: str, clock_gate: str) -> str:
    """The Verilog module `module`, which holds `memory` in flip-flops.

    Only a write lets the clock through the module `clock_gate` to the words.
    """
    bits = memory.bits
    lines = [
        "// Flip-flops, which are smaller here than a macro.",
        ram_ports(memory, lanes, module, "reg"),
        f"  reg [{width_of(memory, lanes) - 1}:0] words[0:{depth_of(memory, lanes) - 1}];",
        _held_data(memory, lanes),
        "  wire write_clk;",
        f"  {clock_gate} gate (.clk(clk), .enable(enable & write), .gated(write_clk));",
        "  always @(posedge write_clk) begin",
        *(
            f"    if (mask[{lane}]) words[address][{lane * bits}+:{bits}] <= "
            f"data[{lane * bits}+:{bits}];"
            for lane in range(values_per_word(memory, lanes))
        ),
        "  end",
        "  always @(posedge clk) if (enable && !write) read_data <= words[address];",
        "endmodule\n",
    ]
    return "\n".join(lines)
