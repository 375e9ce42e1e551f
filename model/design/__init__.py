"""A design: its keys, its file, and the kinds of stage that it can name."""
