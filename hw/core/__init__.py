"""The parts that every core shares: buses, memories, lanes and the sequencer."""
