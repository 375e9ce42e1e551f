"""Cell counts, technologies, and the energy estimate."""
