"""What a core can be built for."""
