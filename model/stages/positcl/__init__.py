"""PositCL: event-driven random backpropagation with metaplasticity and consolidation."""
