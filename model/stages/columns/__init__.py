"""The front end `columns`: a table's values as overlapping tuning curves."""
