#include "cli/shared/tracer_summary.h"

#include "base/text.h"
#include "cli/frame/print.h"

static const char *const cause_texts[UNTRACED_CAUSE_COUNT] = {
    [UNTRACED_REFUSED] = "are setuid, not dumpable, or otherwise closed to this user",
    [UNTRACED_FOREIGN] = "do not run x86-64 code",
    [UNTRACED_CPUSET] = "run on CPUs that hotfeed's cpuset does not have",
    [UNTRACED_NEW] = "had only just started",
    [UNTRACED_MISSED] = "could not be held, since the scheduler let them run on",
};

static int compare_endings(const void *first, const void *second)
{
    const struct trace_ending *a = first, *b = second;
    ORDER_BY(b->count, a->count);
    ORDER_BY(a->reason, b->reason);
    return compare_u64(a->mnemonics, b->mnemonics);
}

static void print_endings(const struct tracer_summary *summary)
{
    AUTO_VECTOR VECTOR(struct trace_ending) endings = {0};
    VECTOR_APPEND(&endings, &summary->endings);
    VECTOR_SORT(&endings, compare_endings);
    VECTOR_EACH(ending, &endings)
        print_detail("ended: %s (%s) %s%s%s%s%s", text_of_count(ending->count).text,
                     text_of_share(share_of(ending->count, summary->traces)).text, ending->reason_name,
                     ending->instruction ? " at " : "", ending->instruction ? ending->instruction : "",
                     ending->unknown_source ? ", after " : "", ending->unknown_source ? ending->unknown_source : "");
}

static void print_untraced(const struct tracer_summary *summary)
{
    uint64_t total = 0;
    for (size_t cause = 0; cause < UNTRACED_CAUSE_COUNT; cause++)
        total += summary->sampled_time[cause];
    for (size_t cause = UNTRACED_NONE + 1; cause < UNTRACED_CAUSE_COUNT; cause++)
        if (summary->sampled_time[cause])
            print_detail("not traced: %s of CPU time, in threads that %s",
                         text_of_share(share_of(summary->sampled_time[cause], total)).text, cause_texts[cause]);
}

void print_tracer_summary(const struct tracer_summary *summary, bool verbose)
{
    print_detail("traces: %s; full or to a system call: %.2f%%", text_of_count(summary->traces).text,
                 100 * share_of(summary->complete_traces, summary->traces));
    print_detail("branches: %s; per paused ms: %s", text_of_count(summary->branches).text,
                 text_of_count((uint64_t)(1e6 * share_of(summary->branches, summary->paused_time))).text);
    print_detail("overhead: %.2f%% of %.3f s of CPU time (budget %g%%); paused: %.1f ms; longest pause: %.2f ms",
                 100 * share_of(summary->whole_cost, summary->cpu_time), (double)summary->cpu_time / 1e9,
                 100 * summary->budget, (double)summary->paused_time / 1e6, (double)summary->longest_pause / 1e6);
    print_untraced(summary);
    if (!summary->traces && summary->cpu_time)
        print_detail("Where nothing can be traced, --source timer samples more often.");
    if (!verbose)
        return;
    print_detail("instructions: %s; attempts: %s; stops by ptrace: %s", text_of_count(summary->instructions).text,
                 text_of_count(summary->attempts).text, text_of_count(summary->stops).text);
    print_endings(summary);
}
