"""Which steps use a memory, a unit or a register in one cycle, so that a clash can be refused."""

from dataclasses import dataclass

type Arms = tuple[object, ...]  # a token for each `when` around a step, outermost first


@dataclass(frozen=True, eq=False)
class Reservation:
    """A step inside `arms` uses `part`, `stage` cycles after its item starts (0 in a program)."""

    part: object
    arms: Arms
    stage: int = 0

    def clashes(self, part: object, arms: Arms) -> bool:
        """Whether a step inside `arms` may not use `part` in the same cycle.

        It may if each of the two is inside a `when` that the other is not. Their conditions can
        then exclude each other, which only a simulation can tell.
        """
        shared = min(len(arms), len(self.arms))
        return part is self.part and arms[:shared] == self.arms[:shared]
