MEMORY { memory : ORIGIN = 0, LENGTH = 4M - 64K } /* the rest is the stack */

SECTIONS {
    .text : { *(.text.start) *(.text* .rodata* .srodata* .data* .sdata*) . = ALIGN(4); } > memory
    .bss : { statics_start = .; *(.bss* .sbss* COMMON) . = ALIGN(4); statics_end = .; } > memory
}
