"""The models of the stages that a network is a chain of."""
