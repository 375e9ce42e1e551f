"""Reading Liberty libraries: cells, their tables, and SRAM macros."""
