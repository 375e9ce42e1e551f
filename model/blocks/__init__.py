"""The models of the blocks that several stages share: codecs, neurons and the top-K mask."""
