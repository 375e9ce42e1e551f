"""The front end `filter-bank`: a cochlea that turns sound into a short spectrogram."""
