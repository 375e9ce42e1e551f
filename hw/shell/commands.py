"""The byte commands that reach a core over UART, and in the compiled simulation.

Each starts with its letter, a register's offset over 4, and a count of three bytes. Numbers go low
byte first.

A host may send commands before earlier ones are answered. They wait in the bridge's buffer, whose
size is the complement of the reply to an empty packet.
"""

WRITE = ord("W")  # then `count` words for one register. The reply is 1 if any failed, else 0.
READ = ord("R")  # the reply is `count` words of one register, and then that byte
SAMPLE = ord("S")  # then a packet of `count` bytes. The reply is its result word.
COUNT_BYTES = 3
START_BYTES = 2 + COUNT_BYTES
WORD_BYTES = 4
BAUD = 1_000_000
FRAME_BITS = 10  # a byte, with its start and stop bits
SILENCE_SECONDS = 0.1  # a bridge drops a command that stops for this long
