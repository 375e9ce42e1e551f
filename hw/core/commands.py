"""The byte commands that reach a core over UART, and in the compiled simulation.

Each starts with its letter, a register's offset over 4, and a count of three bytes. Numbers go low
byte first.
"""

WRITE = ord("W")  # then `count` words for one register. The reply is 1 if any failed, else 0.
READ = ord("R")  # the reply is `count` words of one register, and then that byte
SAMPLE = ord("S")  # then a packet of `count` bytes. The reply is its result word.
COUNT_BYTES = 3
BAUD = 1_000_000
SILENCE_SECONDS = 0.1  # a bridge drops a command that stops for this long
