"""Exit with 0 if the design (and overrides) in the arguments needs torch. The Makefile asks."""

import sys

from spikewright import InputError, load_design
from spikewright.model.gradient_learner import GradientRule

try:
    sys.exit(not isinstance(load_design(sys.argv[1], sys.argv[2:]).rule, GradientRule))
except (InputError, OSError):
    sys.exit(1)  # the command that follows reports it
