/* Gives control_flow.c a second executable segment. It comes last because llvm-profgen needs sections in order. */
SECTIONS { .far_text 0x900000 : { *(.far_text) } } INSERT AFTER .bss;
