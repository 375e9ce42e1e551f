"""The front end `filter-bank` in a core. It mirrors `model.stages.filter_bank`."""
