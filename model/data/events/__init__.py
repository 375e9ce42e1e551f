"""Recordings of address events: their files, and the words or frames that they become."""
