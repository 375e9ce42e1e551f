"""Work on many designs at once: sweeps, and the papers' results."""
