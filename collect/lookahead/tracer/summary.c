#include "collect/lookahead/tracer/summary.h"

static const char *const reason_names[TRACE_END_COUNT] = {
    [TRACE_FULL] = "full",
    [TRACE_SYSTEM_CALL] = "system call",
    [TRACE_OUT_OF_TIME] = "out of time",
    [TRACE_UNKNOWN_BRANCH] = "unknown branch",
    [TRACE_UNKNOWN_STORE] = "unknown store",
    [TRACE_UNSUPPORTED] = "unsupported",
    [TRACE_FAULT] = "fault",
    [TRACE_TOO_MANY_PAGES] = "too many pages",
    [TRACE_CODE_CHANGED] = "code changed",
    [TRACE_WAITING] = "spin-wait",
};

static void count_trace(struct tracer_summary *summary, const struct trace *trace)
{
    enum trace_end reason = trace->reason;
    bool is_complete = reason == TRACE_FULL || reason == TRACE_SYSTEM_CALL;
    summary->traces++;
    summary->complete_traces += is_complete;
    summary->branches += trace->branch_count;
    summary->instructions += trace->instructions;

    uint16_t last = is_complete ? 0 : trace->last_mnemonic;
    uint16_t source = reason == TRACE_UNKNOWN_BRANCH || reason == TRACE_UNKNOWN_STORE ? trace->unknown_source : 0;
    struct trace_ending *ending = MAP_PUT(&summary->endings, reason, (uint64_t)last << 16 | source);
    ending->count++;
    ending->reason_name = reason_names[reason];
    ending->instruction = last ? ZydisMnemonicGetString((ZydisMnemonic)last) : NULL;
    ending->unknown_source = source ? ZydisMnemonicGetString((ZydisMnemonic)source) : NULL;
}

void summary_count(struct tracer_summary *summary, const struct finding *finding)
{
    summary->paused_time += finding->pause;
    summary->longest_pause = MAX_OF(summary->longest_pause, finding->pause);
    summary->attempts += finding->pause > 0;
    summary->stops += finding->stop_time > 0;
    summary->sampled_time[finding->cause] += finding->stands_for;
    if (finding->trace)
        count_trace(summary, finding->trace);
}
