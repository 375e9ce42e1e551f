"""A plain two-layer spiking network that was trained elsewhere, and comes in as NIR."""
