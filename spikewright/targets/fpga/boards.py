"""The boards, and whether a core's memories fit them."""

import math
from dataclasses import dataclass, field, replace

from spikewright.hw.hardware import Hardware
from spikewright.hw.sequencer.schedule import Schedule
from spikewright.hw.sequencer.words import depth_of, values_per_word, width_of
from spikewright.model.design.design import Design
from spikewright.model.design.file import revise_design
from spikewright.model.errors import InputError, suggest
from spikewright.model.network import Network
from spikewright.model.stages.activity import Memory
from spikewright.model.stages.shapes import Shape

Shapes = tuple[tuple[int, int], ...]  # the words × bits that one block can be


@dataclass(frozen=True)
class Board:
    """An FPGA board: its chip, clocks, pins and memories."""

    name: str
    family: str
    device: tuple[str, ...]  # nextpnr's options
    oscillator_mhz: int
    clocks_mhz: tuple[int, ...]  # the fastest first
    constraints: str
    ram_blocks: int
    ram_shapes: Shapes
    multipliers: int
    buffer_bytes: int  # of the UART's receive buffer, where the core leaves the RAM blocks for it
    driven_high: tuple[str, ...] = ()  # outputs that are always 1
    pulled_up: tuple[str, ...] = ()  # unused inputs, which `constraints` gives a pull-up
    large_rams: int = 0  # single-port blocks of LARGE_RAM, which only the largest memory uses
    byte_bits: int = 1  # what one write enable of a block covers
    logic_ram_bits: int = 256  # a memory this small is made of logic
    # For the [hardware] keys that a design leaves out; of `lanes`, the first that fits.
    hardware: dict[str, int | str | bool] = field(default_factory=dict)
    lanes: tuple[int, ...] = (16, 20, 10, 25, 8, 5, 4, 2, 1)


LARGE_RAM = (16384, 16)
_OTHER_MULTIPLIERS = 6  # than those of the lanes
_SHALLOW_MATRICES = 2  # a network with more matrices of weights is *deep*, and hard to route
_DEEP_LANES = 4
_LEAST_BUFFER_BYTES = 2  # in flip-flops
# The stock firmware of the ULX3S's ESP32 reprograms the FPGA if its GPIO0 stays low, and the FPGA
# pulls unused pins down. The ports have the names of the earlier revisions:
#
#   Pin   Up to v3.1.4   From v3.1.6
#   L2    GPIO0          GPIO22
#   F1    EN             GPIO0
#
# F1 is only pulled up, since a jumper can ground EN. L2 has the weakest drive.
_ULX3S_PINS = (
    ("oscillator", "G2", ""),
    ("rx", "M1", ""),
    ("tx", "L4", ""),
    ("wifi_gpio0", "L2", " PULLMODE=UP DRIVE=4"),
    ("wifi_en", "F1", " PULLMODE=UP"),
)
BOARDS = {
    board.name: board
    for board in (
        Board(
            "ulx3s-85f",
            "ecp5",
            ("--85k", "--package", "CABGA381", "--speed", "6", "--lpf"),
            oscillator_mhz=25,
            clocks_mhz=(50, 40, 25),
            constraints="".join(
                f'LOCATE COMP "{port}" SITE "{pin}";\n'
                f'IOBUF PORT "{port}" IO_TYPE=LVCMOS33{options};\n'
                for port, pin, options in _ULX3S_PINS
            )
            + 'FREQUENCY PORT "oscillator" 25 MHZ;\n',
            ram_blocks=208,
            ram_shapes=((16384, 1), (8192, 2), (4096, 4), (2048, 9), (1024, 18), (512, 36)),
            multipliers=156,
            buffer_bytes=4096,
            driven_high=("wifi_gpio0",),
            pulled_up=("wifi_en",),
            byte_bits=9,
            logic_ram_bits=4096,
        ),
        Board(
            "icebreaker",
            "ice40",
            ("--up5k", "--package", "sg48", "--pcf"),
            oscillator_mhz=12,
            clocks_mhz=(12,),
            constraints="set_io oscillator 35\nset_io rx 6\nset_io tx 9\n",
            ram_blocks=30,
            ram_shapes=((2048, 2), (1024, 4), (512, 8), (256, 16)),
            multipliers=8,
            buffer_bytes=2048,
            large_rams=4,
            hardware={"counter_bits": 0, "top_k": "search", "host_ports": False},
            lanes=(2, 1),
        ),
    )
}


def find_board(name: str) -> Board:
    """The board of this name, in any letter case. Refuses an unknown one."""
    if (board := BOARDS.get(name.strip().lower())) is None:
        raise InputError(f"The board cannot be '{name}'. {suggest(name, BOARDS)}")
    return board


def _tiles(memory: Memory, lanes: int, shape: tuple[int, int], byte_bits: int) -> int:
    (words, bits) = shape
    byte = min(byte_bits, shape[1])
    width = values_per_word(memory, lanes) * math.ceil(memory.bits / byte) * byte
    return math.ceil(depth_of(memory, lanes) / words) * math.ceil(width / bits)


def ram_blocks(board: Board, memory: Memory, lanes: int) -> int:
    """The fewest RAM blocks that hold a memory of a core with `lanes`; 0 if it becomes logic."""
    if depth_of(memory, lanes) * width_of(memory, lanes) <= board.logic_ram_bits:
        return 0
    return min(_tiles(memory, lanes, shape, board.byte_bits) for shape in board.ram_shapes)


def large_memory(board: Board, schedule: Schedule) -> Memory | None:
    """The memory that goes into the board's large RAMs, if ordinary blocks cannot hold all."""
    blocks = sum(ram_blocks(board, memory, schedule.lanes) for memory in schedule.memories)
    if not board.large_rams or blocks <= board.ram_blocks:
        return None
    return max(schedule.memories, key=lambda memory: memory.size_bytes)


def receive_buffer_bytes(board: Board, schedule: Schedule) -> int:
    """The size of the UART's buffer. It takes only RAM blocks that the core leaves free."""
    large = large_memory(board, schedule)
    if board.family == "ice40":  # its LUTs are no RAM, so even a small memory may get a block
        board = replace(board, logic_ram_bits=0)
    used = sum(
        ram_blocks(board, memory, schedule.lanes) for memory in schedule.memories if memory != large
    )
    block_bytes = max(words for words, bits in board.ram_shapes if bits >= 8)
    free_bytes = max((board.ram_blocks - used) * block_bytes, _LEAST_BUFFER_BYTES)
    return min(1 << (free_bytes.bit_length() - 1), board.buffer_bytes)


def find_misfit(board: Board, schedule: Schedule) -> str | None:
    """Why the core cannot fit, as far as that shows without synthesis."""
    lanes = schedule.lanes
    large = large_memory(board, schedule)
    shrink = "Use fewer neurons (network.hidden) or a narrower formats.weight"
    if large and (needed := _tiles(large, lanes, LARGE_RAM, byte_bits=4)) > board.large_rams:
        room = board.large_rams * math.prod(LARGE_RAM) // 8
        return (
            f"The memory '{large.name}' has {large.size_bytes:,} bytes in words of "
            f"{width_of(large, lanes)} bits, and needs {needed} of the {board.large_rams} SPRAMs "
            f"({room:,} bytes) of {board.name}. "
            + (shrink if large.size_bytes > room else "Use fewer hardware.lanes")
            + "."
        )
    rest = [memory for memory in schedule.memories if memory != large]
    if (needed := sum(ram_blocks(board, memory, lanes) for memory in rest)) > board.ram_blocks:
        largest = max(rest, key=lambda memory: memory.size_bytes)
        if largest.name == "laterals":
            shrink += ", or rule.lateral = false, as the preset 'small' does"
        return (
            f"The core needs about {needed} RAM blocks, and {board.name} has {board.ram_blocks}. "
            f"The largest memory in them is '{largest.name}'. {shrink}."
        )
    spare = board.multipliers - _OTHER_MULTIPLIERS
    needed = schedule.copies.get("weighted_sum", 0)
    if "word_sum" in schedule.copies:  # two lanes share a multiplier
        spare *= 2
        needed = max(values_per_word(memory, lanes) for memory in schedule.memories)
    if needed > spare:
        return (
            f"{needed} lanes need more than the {board.multipliers} multipliers of {board.name}. "
            f"Use hardware.lanes = {spare} or fewer."
        )
    return None


def fit_to(board: Board, design: Design, shape: Shape) -> Hardware:
    """The design's core, with the board's choice of each [hardware] key that it leaves out."""
    given = design.hardware.model_dump(exclude_unset=True)
    usual = board.hardware
    choices = board.lanes
    matrices = sum(each.name.endswith("weights") for each in Network(design, shape).memories())
    if matrices > _SHALLOW_MATRICES:  # each has its own wires to all lanes, and its own counters
        usual = usual | {"counter_bits": 0}
        choices = tuple(lanes for lanes in choices if lanes <= _DEEP_LANES)
    misfits = []
    for lanes in [given["lanes"]] if "lanes" in given else choices:
        keys = usual | given | {"lanes": lanes}
        chosen = revise_design(design, {f"hardware.{key}": value for key, value in keys.items()})
        hardware = Hardware(Network(chosen, shape))
        if (misfit := find_misfit(board, hardware.schedule)) is None:
            return hardware
        misfits.append(misfit)
    hint = " Or leave hardware.lanes out, and let the board choose." * ("lanes" in given)
    raise InputError(misfits[0] + hint)
