"""Data sets: finding them, reading them, and splitting them into tasks."""
