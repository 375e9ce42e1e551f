"""SA-SNN: trained by gradients off the chip, and quantised to run on it."""
