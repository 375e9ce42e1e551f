"""Number formats and integer arithmetic, which know nothing of a design."""
