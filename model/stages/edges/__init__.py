"""The front end `edges`: oriented edges of an image, pooled onto a coarse grid."""
