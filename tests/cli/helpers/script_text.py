"""Pieces of `perf script` text."""

STACK = "           4005dc 0x4005dc/0x4005b0/P/-/-/3  0x400634/0x4005c0/M/-/-/0 \n"
CHAIN = (
    "app  4321 [001]    12.500000:       1000 cycles:u: \n"
    "\t          4005dc leaf+0xc (/bin/app)\n"
    "\t          400634 main+0x14 (/bin/app)\n"
    "\n"
)
NOISE = ["Warning:", "Processed 10263226 events and lost 1 chunks!", "Check IO/CPU overload!", "add", "12: 34", "\0\1"]
