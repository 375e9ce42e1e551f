"""The front end `filter-bank`: a cochlea for sound, and for other sampled signals."""
