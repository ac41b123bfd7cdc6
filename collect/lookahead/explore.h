/* For the tracer's remaining calls. Decoding is too cheap to do ahead: see shapes.h. */
#pragma once

#define explore_trace(emulator, process) ((void)(emulator), (void)(process))
#define explore_from(emulator, process, address) ((void)(emulator), (void)(process), (void)(address))
