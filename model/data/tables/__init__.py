"""Reading tables as people save them. `reader` is the way in.

A file goes through these modules in turn:

    text                   opens it
    layout, header, arff   find its separator, its header and its first sample
    batches, cells         parse its rows, and hold its columns in memory
    roles, counters        choose the label column, and the columns to leave out
    matching               finds the training table's columns in any later table
    labels                 turns the label column into classes
"""
