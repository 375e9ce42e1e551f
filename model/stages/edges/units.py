"""The arithmetic of `edges`. Each function is the model of one block of its hardware."""

from spikewright.model.numeric.jit import inline

PLANES = 8  # directions, 45° apart. Plane 0 gets brighter to the right, and plane 2 downward.
STRENGTH_LIMIT = 286  # at a corner of full contrast
STRENGTH_BITS = STRENGTH_LIMIT.bit_length()
SOBEL_SHIFT = 2  # the filter's gain is 4


@inline
def sobel(
    north_west: int,
    north: int,
    north_east: int,
    west: int,
    east: int,
    south_west: int,
    south: int,
    south_east: int,
) -> tuple[int, int]:
    """How much brighter a pixel's neighbours get to the right, and downward."""
    across = north_east + 2 * east + south_east - north_west - 2 * west - south_west
    down = south_west + 2 * south + south_east - north_west - 2 * north - north_east
    return across, down


@inline
def split_gradient(across: int, down: int) -> tuple[int, int, int, int]:
    """A gradient as the sum of its parts along the nearest straight and diagonal directions.

    Returns the straight direction and its strength, and the diagonal direction and its strength.
    Straight direction `n` is plane `2n`, and diagonal direction `n` is plane `2n + 1`.
    """
    longer = max(abs(across), abs(down))
    shorter = min(abs(across), abs(down))
    straight = 2 * (across < 0) if abs(across) == longer else 1 + 2 * (down < 0)
    diagonal = 2 * (down < 0) + ((across < 0) != (down < 0))
    diagonal_length = shorter + (shorter >> 1)  # 1.5 stands for √2
    return straight, (longer - shorter) >> SOBEL_SHIFT, diagonal, diagonal_length >> SOBEL_SHIFT


@inline
def share(value: int, offset: int, pitch: int) -> tuple[int, int]:
    """What the cells on either side of a position get of its value, under a triangular window.

    The position is `offset` past the centre of the first, and the centres are `pitch` apart.
    """
    return value * (pitch - offset), value * offset
