#include "toolchain/check/check.h"

#include "base/text.h"
#include "convert/gcc/gcc_names.h"
#include "profile/edits/program_marks.h"
#include "toolchain/look_up.h"

#include <string.h>

enum {
    FIRST_NEGATIVE_OFFSET = 0x8000,
    MOST_SIGNATURE_LINES = 12,
    MOST_SHIFT = 64, /* a longer move leaves so few lines in place that it reads as a rewrite */
};

/* How one function of the build stands to all its copies in the profile. */
struct verdict {
    uint64_t key, unused_key;
    struct check_finding finding;
    uint64_t ruled_out,
        unnamed;            /* samples that fit: GCC takes the code for dead, or cannot find it by its short name */
    uint32_t trusted_below; /* from this offset on, samples would land on other code */
    uint32_t prologue;      /* an offset that machine code has and IR lacks, or UINT32_MAX */
    bool is_lost, is_loaded, compares_discriminators;
};

struct checker {
    const struct check_facts *facts;
    struct check_report *report;
    MAP(struct verdict) verdicts;
};

/* Line 0 reads as an offset before the declaration, which changes whenever the function moves in its file. */
static bool is_line_zero(const struct check_facts *facts, uint64_t function, uint32_t offset)
{
    if (facts->profile->kind == PROFILE_PROBES || check_facts_have(facts, function, FACT_LINE, offset, 0))
        return false;
    return offset >= FIRST_NEGATIVE_OFFSET || check_facts_have(facts, function, FACT_LINE_ZERO, offset, 0);
}

static bool is_found(const struct check_facts *facts, const struct verdict *verdict, struct landmark landmark,
                     int shift)
{
    uint32_t offset = landmark.at.offset + (uint32_t)shift;
    if (landmark.callee)
        return check_facts_have(facts, verdict->key, FACT_CALL, offset, landmark.callee) ||
               check_facts_have(facts, verdict->key, FACT_CALL, offset, ANY_CALLEE);
    if (offset == verdict->prologue && !landmark.at.discriminator && !shift)
        return true;
    if (verdict->is_loaded || (landmark.at.discriminator && verdict->compares_discriminators))
        return check_facts_have(facts, verdict->key, FACT_SITE, offset, landmark.at.discriminator);
    return check_facts_have(facts, verdict->key, FACT_LINE, offset, 0);
}

static bool is_evidence(const struct check_facts *facts, uint64_t function, const struct landmark *landmark)
{
    return landmark->at.offset < FIRST_NEGATIVE_OFFSET && !is_line_zero(facts, function, landmark->at.offset);
}

struct shifted_tail {
    uint32_t start;   /* UINT32_MAX if there is none */
    size_t explained; /* how many misses the shift accounts for */
};

/*
 * After an edit most offsets still hit some line, and a compiler applies them to the wrong code. So look for a tail of
 * the function that fits clearly better when moved.
 */
static struct shifted_tail find_shifted_tail(const struct check_facts *facts, const struct verdict *verdict,
                                             const struct profiled_function *function)
{
    struct shifted_tail best = {UINT32_MAX, 0};
    for (int shift = -MOST_SHIFT; shift <= MOST_SHIFT; shift++) {
        size_t seen = 0, misses = 0, moved_misses = 0;
        for (size_t i = function->landmarks.count; shift && i-- > 0;) {
            const struct landmark *landmark = &function->landmarks.items[i];
            if (!is_evidence(facts, verdict->key, landmark))
                continue;
            seen++;
            misses += !is_found(facts, verdict, *landmark, 0);
            moved_misses += !is_found(facts, verdict, *landmark, shift);
            bool starts_line = i == 0 || landmark[-1].at.offset != landmark->at.offset;
            if (!starts_line || !misses || moved_misses * 3 > misses || seen < 3)
                continue;
            /* An optimizer drops lines too, so one miss alone proves little. */
            size_t gain = misses - moved_misses;
            if (gain == 1 && !(verdict->is_loaded && shift > 0))
                continue;
            /* A tail that moved up covers the lines before it. */
            uint32_t start = (uint32_t)MAX_OF((int)landmark->at.offset + MIN_OF(shift, 0), 0);
            if (gain > best.explained || (gain == best.explained && start < best.start))
                best = (struct shifted_tail){start, gain};
        }
    }
    return best;
}

/* Lines, and lines with discriminators, that a binary has and a profile of all the function's lines lacks. */
static size_t count_additions(const struct check_facts *facts, const struct profiled_function *function)
{
    const struct landmark *next = function->landmarks.items, *end = next + function->landmarks.count;
    size_t count = 0;
    for (uint32_t offset = 0, last = 0; offset <= last + MOST_SHIFT && offset < FIRST_NEGATIVE_OFFSET; offset++) {
        bool has_line = false, has_discriminator = false;
        for (; next < end && next->at.offset == offset; next++) {
            has_line = true;
            has_discriminator |= next->at.discriminator != 0;
            last = offset;
        }
        count += !has_line && check_facts_have(facts, function->key, FACT_LINE, offset, 0);
        count += !has_discriminator && check_facts_have(facts, function->key, FACT_SITE, offset, 1);
    }
    return count;
}

static void lose_whole(struct verdict *verdict, enum check_problem problem, const char *reason)
{
    verdict->is_lost = true;
    verdict->finding.problem = problem;
    verdict->finding.reason = reason;
}

static void judge_lines(const struct check_facts *facts, struct verdict *verdict)
{
    const struct profiled_function *function = MAP_FIND(&facts->functions, verdict->key, 0);
    if (!function || !function->landmarks.count)
        return;
    verdict->is_loaded = check_facts_have(facts, verdict->key, FACT_LOADED, 0, 0);
    verdict->compares_discriminators = check_facts_have(facts, verdict->key, FACT_HAS_DISCRIMINATORS, 0, 0);
    /* The prologue stands on the line of the opening brace, which LLVM's C API does not tell. */
    uint32_t first = function->landmarks.items[0].at.offset;
    if (first == 0 || (first <= MOST_SIGNATURE_LINES && function->landmarks.count > 1))
        verdict->prologue = first;
    size_t seen = 0, misses = 0, calls = 0, calls_found = 0;
    VECTOR_EACH(landmark, &function->landmarks) {
        if (!is_evidence(facts, verdict->key, landmark))
            continue;
        bool found = is_found(facts, verdict, *landmark, 0);
        seen++;
        misses += !found;
        calls += landmark->callee != 0;
        calls_found += landmark->callee && found;
    }
    if (!misses)
        return;
    struct shifted_tail tail = find_shifted_tail(facts, verdict, function);
    verdict->trusted_below = tail.start;
    size_t tolerated = verdict->is_loaded || (calls && !calls_found) ? seen / 3 : seen / 2;
    /* In dense code most offsets match by chance. IR has many lines that no binary has, so they say nothing there. */
    size_t additions =
        function->lists_cold_lines && !verdict->is_loaded && !tail.explained ? count_additions(facts, function) : 0;
    if (misses - tail.explained > MAX_OF(tolerated, 1) || (additions && 2 * misses + additions > MAX_OF(seen, 4)))
        lose_whole(verdict, CHECK_STALE, "its body is different");
    else if (tail.explained)
        verdict->finding.reason = "its lines have shifted";
}

static struct verdict *verdict_of(struct checker *checker, const char *name)
{
    const struct check_facts *facts = checker->facts;
    uint64_t key = check_key_in_profile(name);
    struct verdict *verdict = MAP_PUT(&checker->verdicts, key, 0);
    if (verdict->finding.name)
        return verdict;
    verdict->finding = (struct check_finding){name, CHECK_STALE, "some lines or calls are gone", 0};
    verdict->trusted_below = verdict->prologue = UINT32_MAX;
    if (!check_facts_have(facts, key, FACT_DEFINED, 0, 0))
        lose_whole(verdict, CHECK_MISSING, "not in this build");
    else if (facts->profile->kind == PROFILE_PROBES)
        verdict->finding.reason = "its probe checksum is different";
    else if (!check_facts_have(facts, key, FACT_HAS_LINES, 0, 0))
        lose_whole(verdict, CHECK_NO_DEBUG_INFO, "built without debug info");
    else if (check_facts_have(facts, key, FACT_SOURCE, 0, SOURCE_UNRELATED) &&
             !check_facts_have(facts, key, FACT_SOURCE, 0, SOURCE_ALIKE))
        lose_whole(verdict, CHECK_STALE, "its body is different");
    else if (!facts->is_just_built || !check_facts_have(facts, key, FACT_SOURCE, 0, SOURCE_SAME))
        judge_lines(facts, verdict);
    return verdict;
}

static bool fits(const struct check_facts *facts, const struct verdict *verdict, const struct function_profile *copy,
                 struct landmark landmark)
{
    if (verdict->is_lost)
        return false;
    if (facts->profile->kind == PROFILE_PROBES)
        return check_facts_have(facts, verdict->key, FACT_CHECKSUM, 0, copy->checksum);
    if (is_line_zero(facts, verdict->key, landmark.at.offset))
        return true; /* a call that was merged from several lines: only the callee can be judged */
    if (landmark.at.offset >= verdict->trusted_below)
        return false;
    /* The compiler applied the counts of such a line before it merged the line away, as a training build does not. */
    bool may_be_merged =
        !landmark.callee && !verdict->is_loaded && check_facts_have(facts, verdict->key, FACT_SOURCE, 0, SOURCE_SAME);
    return may_be_merged || is_found(facts, verdict, landmark, 0);
}

/* Returns the samples of a copy that no compiler will reach. */
static uint64_t count_unreached(struct checker *checker, const struct function_profile *copy)
{
    uint64_t samples = 0, key = check_key_in_profile(copy->name);
    VECTOR_EACH(line, &copy->lines)
        add_to_count(is_line_zero(checker->facts, key, line->at.offset) ? &checker->report->without_line : &samples,
                     line->count);
    VECTOR_EACH(call, &copy->inlined)
        add_to_count(&samples, count_unreached(checker, call->callee));
    return samples;
}

static bool is_ruled_out(const struct check_facts *facts, uint64_t function, uint32_t offset)
{
    return check_facts_have(facts, function, FACT_RULED_OUT, offset, true) &&
           !check_facts_have(facts, function, FACT_RULED_OUT, offset, false);
}

static bool is_out_of_reach(const struct check_facts *facts, uint64_t caller, const struct inlined_call *call)
{
    const char *name = call->callee->name;
    return check_facts_have(facts, caller, FACT_LATE_CALL, call->at.offset, check_key_in_profile(name)) &&
           !text_starts_with(name, "_Z") && !profile_find(facts->profile, name);
}

static void add_unnamed(struct checker *checker, const struct function_profile *copy)
{
    uint64_t samples = count_unreached(checker, copy);
    add_to_count(&verdict_of(checker, copy->name)->unnamed, samples);
}

/* A callee is judged by its own body, since the next build may inline differently, but only if its call is in place. */
static void count_copy(struct checker *checker, const struct function_profile *copy)
{
    const struct check_facts *facts = checker->facts;
    const struct verdict verdict = *verdict_of(checker, copy->name);
    uint64_t lost = 0, ruled_out = 0;
    VECTOR_EACH(line, &copy->lines) {
        if (is_line_zero(facts, verdict.key, line->at.offset))
            add_to_count(&checker->report->without_line, line->count);
        else if (fits(facts, &verdict, copy, (struct landmark){.at = check_location(facts, line->at)}))
            add_to_count(is_ruled_out(facts, verdict.key, line->at.offset) ? &ruled_out : &checker->report->applied,
                         line->count);
        else
            add_to_count(&lost, line->count);
    }
    VECTOR_EACH(call, &copy->inlined) {
        struct landmark landmark = {call->at, check_key_in_profile(call->callee->name)};
        /* A renamed callee takes the blame, rather than the caller whose call no longer matches. */
        bool is_callees_fault = fits(facts, &verdict, copy, (struct landmark){.at = call->at}) &&
                                verdict_of(checker, call->callee->name)->finding.problem == CHECK_MISSING;
        if (is_ruled_out(facts, verdict.key, call->at.offset))
            add_to_count(&ruled_out, count_unreached(checker, call->callee));
        else if (is_out_of_reach(facts, verdict.key, call))
            add_unnamed(checker, call->callee);
        else if (is_callees_fault || fits(facts, &verdict, copy, landmark))
            count_copy(checker, call->callee);
        else
            add_to_count(&lost, count_unreached(checker, call->callee));
    }
    add_to_count(&verdict_of(checker, copy->name)->finding.samples, lost);
    add_to_count(&verdict_of(checker, copy->name)->ruled_out, ruled_out);
}

static void add_finding(struct check_report *report, struct check_finding finding)
{
    if (finding.samples)
        VECTOR_PUSH(&report->findings, finding);
    add_to_count(&report->lost[finding.problem], finding.samples);
    add_to_count(&report->samples, finding.samples);
}

static void count_set_aside(struct checker *checker, const struct function_profile *function)
{
    uint64_t samples = count_unreached(checker, function);
    add_finding(checker->report, (struct check_finding){function->name, CHECK_STALE,
                                                        "it shares its name with another function", samples});
    add_to_count(&checker->report->set_aside, samples);
}

/* NULL if the compiler will read the function's own counts. */
static const char *explain_obstacle(const struct check_facts *facts, const char *name)
{
    uint64_t key = check_key_in_profile(name);
    if (check_facts_have(facts, key, FACT_OBSTACLE, 0, OBSTACLE_CUT_NAME))
        return "clang ends its name at the dot, unless it has the flags from 'hotfeed flags'";
    if (check_facts_have(facts, key, FACT_OBSTACLE, 0, OBSTACLE_SKIPPED))
        return "clang confuses it with a helper named after it, unless given -mllvm " LOOK_UP_SKIP_NONE;
    if (check_facts_have(facts, key, FACT_OBSTACLE, 0, OBSTACLE_LATE_CLONE))
        return "GCC 16 takes no counts for target_clones";
    bool is_only_inlined =
        check_facts_have(facts, key, FACT_HAS_LINES, 0, 0) && !check_facts_have(facts, key, FACT_STANDS_ALONE, 0, 0);
    if (facts->profile->consumer >= CONSUMER_GCC_16 && is_only_inlined && gcc_name_is_structor(name))
        return "GCC 16 loses the counts of a constructor or destructor if it inlines it early";
    return NULL;
}

static void count_function(struct checker *checker, const struct function_profile *function)
{
    struct check_report *report = checker->report;
    const char *obstacle = explain_obstacle(checker->facts, function->name);
    if (obstacle) {
        add_finding(report, (struct check_finding){function->name, CHECK_IGNORED, obstacle,
                                                   count_unreached(checker, function)});
        return;
    }
    uint64_t applied_before = report->applied;
    count_copy(checker, function);
    if (check_facts_have(checker->facts, check_key_in_profile(function->name), FACT_OBSTACLE, 0,
                         OBSTACLE_WITHOUT_FLAGS))
        add_to_count(&report->needs_flags, report->applied - applied_before);
}

static int compare_findings(const void *first, const void *second)
{
    const struct check_finding *a = first, *b = second;
    return a->samples != b->samples ? compare_u64(b->samples, a->samples) : strcmp(a->name, b->name);
}

void check_report_build(struct check_report *report, const struct check_facts *facts)
{
    *report = (struct check_report){0};
    if (check_facts_show_other_program(facts))
        report->other_program = program_marks_name(facts->marked);
    struct checker checker = {.facts = facts, .report = report};
    VECTOR_EACH(function, &facts->profile->functions)
        (check_is_set_aside(facts, (*function)->name) ? count_set_aside : count_function)(&checker, *function);
    add_to_count(&report->samples, report->applied);
    VECTOR_EACH(verdict, &checker.verdicts) {
        add_finding(report, verdict->finding);
        add_finding(report, (struct check_finding){verdict->finding.name, CHECK_IGNORED,
                                                   "GCC 16 holds that handlers and paths to cold functions never run",
                                                   verdict->ruled_out});
        add_finding(report, (struct check_finding){verdict->finding.name, CHECK_IGNORED,
                                                   "it is inlined and has no symbol, which GCC needs before 16",
                                                   verdict->unnamed});
        if (verdict->finding.problem != CHECK_NO_DEBUG_INFO &&
            (verdict->is_lost || facts->profile->kind == PROFILE_PROBES))
            add_to_count(&report->unknown_code, verdict->finding.samples);
    }
    VECTOR_SORT(&report->findings, compare_findings);
    MAP_DEINIT(&checker.verdicts);
}

void check_report_deinit(struct check_report *report)
{
    VECTOR_DEINIT(&report->findings);
}
