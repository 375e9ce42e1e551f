"""A run's folder: its result files, what they were made from, and which files are ours."""
