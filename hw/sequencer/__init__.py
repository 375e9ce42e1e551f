"""The language in which a stage's controller is written, and the schedule that it yields."""
