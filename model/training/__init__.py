"""Cutting data into tasks, and training and scoring a network on them."""
