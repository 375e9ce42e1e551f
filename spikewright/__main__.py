"""`python -m spikewright`, which is the same as the command."""

from spikewright.cli import main

main()
