# The CPU starts here, with its stack pointer set. Memory holds garbage, so statics are cleared.
    .section .text.start
    .globl _start
_start:
    la t0, statics_start
    la t1, statics_end
1:  sw zero, (t0)
    addi t0, t0, 4
    bltu t0, t1, 1b
    j main
