"""Proofs of blocks and handshakes."""
