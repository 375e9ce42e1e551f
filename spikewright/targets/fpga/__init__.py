"""From a core to a board's bitstream."""
