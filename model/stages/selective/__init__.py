"""The selective rule: prototypes with a top-K mask, rising thresholds and metaplasticity."""
