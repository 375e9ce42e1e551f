"""Between a user's features and labels, and a network's levels and outputs."""
