"""Print the extra that the design (and overrides) in the arguments needs. The Makefile asks."""

import contextlib
import sys

from spikewright import InputError, load_design
from spikewright.model.gradient.keys import GradientRule

with contextlib.suppress(InputError, OSError):  # the command that follows reports it
    design = load_design(sys.argv[1], sys.argv[2:])
    print("torch" if isinstance(design.rule, GradientRule) else "nir" * bool(design.input_files))
