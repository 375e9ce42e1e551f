"""Training a backbone in torch. These modules need only torch and NumPy."""
