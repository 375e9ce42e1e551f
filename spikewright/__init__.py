"""Co-design of spiking networks that keep learning on a chip."""
