"""The layers that `pretrain` chooses for an image, a signal or a vector."""

import math
from dataclasses import dataclass

type Grid = tuple[int, int, int]  # rows, columns and channels
type Pair = tuple[int, int]

_LARGE_SIDE = 20  # from here, the first layer takes every second position
_SMALL_SIDE = 8  # a longer side is halved again


@dataclass(frozen=True)
class Block:
    """A convolution, its neurons, and a sum of their spikes over each `pool` of positions.

    A dense layer is one whose kernel covers its input.
    """

    input: Grid
    channels: int
    kernel: Pair
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)
    pool: Pair = (1, 1)

    @property
    def size(self) -> Pair:
        """The rows and columns of its neurons."""
        rows, columns = (
            (self.input[n] + 2 * self.padding[n] - self.kernel[n]) // self.stride[n] + 1
            for n in (0, 1)
        )
        return rows, columns

    @property
    def output(self) -> Grid:
        """What the next layer sees."""
        return self.size[0] // self.pool[0], self.size[1] // self.pool[1], self.channels

    @property
    def products(self) -> int:
        """The multiplications for one sample, if no input is 0."""
        return math.prod((*self.size, self.channels, *self.kernel, self.input[2]))


def _halving(grid: Grid, longer_than: int) -> Pair:
    return 1 + (grid[0] > longer_than), 1 + (grid[1] > longer_than)


def _for_image(grid: Grid, width: int) -> list[Block]:
    blocks = [Block(grid, -(-width // 2), (5, 5), _halving(grid, _LARGE_SIDE - 1), (2, 2))]
    while (pool := _halving(grid := blocks[-1].output, _SMALL_SIDE)) != (1, 1):
        blocks.append(Block(grid, -(-3 * width // 4), (3, 3), padding=(1, 1), pool=pool))
    blocks.append(Block(grid, width, (3, 3), padding=(1, 1)))
    return [*blocks, Block(blocks[-1].output, width, (3, 3), stride=(2, 2))]


def _for_signal(grid: Grid, width: int) -> list[Block]:
    blocks = [Block(grid, -(-width // 2), (1, 5), padding=(0, 2))]
    while (grid := blocks[-1].output)[1] > _SMALL_SIDE:
        blocks.append(Block(grid, width, (1, 5), (1, 2), (0, 2)))
    return blocks


def choose_blocks(grid: Grid, width: int, features: int) -> list[Block]:
    """The spiking layers for this input, and then a dense one of `features` that does not spike.

    An image needs sides of 4 or more. A signal is one row, and a vector one position. `width` is
    the channels of the widest convolution.
    """
    if grid[0] > 1:
        blocks = _for_image(grid, width)
    elif grid[1] > 1:
        blocks = _for_signal(grid, width)
    else:
        blocks = [Block(grid, 2 * width, (1, 1))]
    last = blocks[-1].output
    return [*blocks, Block(last, features, last[:2])]
