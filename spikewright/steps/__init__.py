"""The steps from a design to its results. Each writes into the folder of a run."""
