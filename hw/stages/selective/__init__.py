"""The selective rule in a core."""
