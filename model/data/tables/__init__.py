"""Reading tables as people save them. `reader` is the way in."""
