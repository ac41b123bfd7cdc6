/*
 * The fields of a sample's first line. The text does not say which were asked for, but perf prints them in a fixed
 * order and at fixed widths: comm, pid/tid, cpu, misc, time, period, event, addr, data_src, weight, ip, sym, dso.
 */
#pragma once

#include "collect/perf_script/scan.h"

struct script_fields {
    struct piece command, event, path; /* empty if absent */
    int32_t pid, tid;                  /* PID_UNKNOWN if absent. A lone ID is in tid, as perf prints by default */
    uint32_t cpu;
    uint64_t time, period, ip, data_address, data_source, latency;
    bool has_time, has_ip;
    bool ip_is_aligned; /* it has perf's full width, so no digit is missing */
    bool convincing;    /* other text would not look like this by chance */
};

/* A line of a call chain. */
struct script_frame {
    uint64_t address;
    struct piece symbol, path; /* empty if absent */
    size_t column;             /* where the address ends */
};

enum {
    ADDRESS_COLUMN = 17 /* a blank and 16 digits */
};

/* `text` starts its line, and ends before any branch stack. */
struct script_fields fields_parse(struct piece text, bool branches_follow);
bool fields_parse_frame(struct piece line, struct script_frame *frame);
/* Whether this is the line that srcline adds under an address. */
bool fields_is_source_line(struct piece text);
