"""Networks that are trained by gradients, off the chip. Only this package imports torch."""
