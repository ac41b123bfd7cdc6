#include "toolchain/optimize/train.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "convert/flow/producer.h"
#include "convert/select/ranking.h"
#include "convert/select/selection.h"
#include "convert/sufficiency.h"
#include "emit/output.h"
#include "load/load.h"
#include "toolchain/optimize/applied.h"
#include "toolchain/optimize/copies.h"

#include <math.h>

enum {
    MOST_GROWTH = 4,           /* of the runs between verdicts, since the first ones rest on few samples */
    SAMPLES_OF_NO_DOUBT = 1000 /* with so many, more would not mend a failed conversion */
};

static const double LEAST_GROWTH = 1.3;

struct trainer {
    struct workspace *work;
    bool for_bolt;
    string_vector recordings;
    struct training *training;
    /* Of the latest conversion. */
    struct conversion conversion;
    struct warnings warnings;
    struct sufficiency sufficiency;
    uint64_t samples;
};

static void trainer_deinit(struct trainer *trainer)
{
    string_vector_deinit(&trainer->recordings);
    warnings_deinit(&trainer->warnings);
}

void training_deinit(struct training *training)
{
    buffer_deinit(&training->profile);
    string_vector_deinit(&training->binaries);
}

/* The recorder is a process of its own, so that its messages go to the log. */
static struct error *record_once(struct trainer *trainer)
{
    struct workspace *work = trainer->work;
    const struct optimize_request *request = work->request;
    char *path = workspace_path(work, "scratch/%u-%zu.data", work->steps, trainer->recordings.count);
    VECTOR_PUSH(&trainer->recordings, path);
    AUTO_FREE char *density =
        request->overhead > 0 ? string_format("--overhead=%g", request->overhead) : string_copy("--training");
    const char *arguments[] = {work->self, "record", density, "-o", path, "--", "/bin/sh", "-c", request->train, NULL};
    struct work_command command = {
        .role = "the training", .text = request->train, .arguments = arguments, .load = request->load};
    return workspace_run(work, &command, NULL);
}

/* The program's own libraries are those that it ran. BOLT takes one binary. */
static struct error *list_binaries(const struct trainer *trainer, string_vector *binaries)
{
    const char *path = trainer->work->request->program;
    struct build_id id = binary_read_build_id(path);
    VECTOR_PUSH(binaries, string_copy(path));
    AUTO_VECTOR ranking programs = rank_programs(&trainer->conversion);
    VECTOR_EACH(program, &programs) {
        if (trainer->for_bolt || !build_id_matches(&program->module->build_id, &id))
            continue;
        copies_note_trained(trainer->work, program->module->path);
        CLEANUP(selection_deinit) struct selection selection = {0};
        TRY(select_program(&selection, &trainer->conversion, program->module));
        VECTOR_EACH(subject, &selection.subjects)
            if (!build_id_matches(binary_build_id((*subject)->binary), &id))
                VECTOR_PUSH(binaries, string_copy(binary_path((*subject)->binary)));
        break;
    }
    return NULL;
}

static struct error *take_profile(void *context, struct selection *selection, const char *program)
{
    (void)program;
    struct trainer *trainer = context;
    bool is_from_gcc = false;
    VECTOR_EACH(subject, &selection->subjects)
        is_from_gcc |= !trainer->for_bolt && gcc_release_of_code(&(*subject)->hot);
    trainer->training->is_from_gcc = is_from_gcc;
    CLEANUP(output_deinit)
    struct output output = {.kind = trainer->for_bolt ? OUTPUT_BOLT
                                    : is_from_gcc     ? OUTPUT_GCC
                                                      : OUTPUT_EXTBINARY,
                            .conversion = &trainer->conversion,
                            .selection = selection,
                            .path = trainer->work->request->output};
    TRY(output_format_of(output.kind)->build(&output));
    buffer_append(&trainer->training->profile, output.bytes.items, output.bytes.count);
    applied_warn_of_unreached(&trainer->conversion, selection);
    trainer->sufficiency = sufficiency_of_selection(&trainer->conversion, selection);
    return NULL;
}

static struct error *convert_counts(struct trainer *trainer, struct counts *counts)
{
    struct conversion_options options = {.skip_idle = true, .binaries.by_symbols = trainer->for_bolt};
    string_list inputs = {.items = (const char **)trainer->recordings.items, .count = trainer->recordings.count};
    struct load_request request = {.counts = conversion_request(&options)};
    request.counts.search = (struct file_search){{0}, &options.binaries};
    TRY(load_inputs(inputs, &request, &(struct load_result){.counts = counts}, &trainer->warnings));
    trainer->samples = counts->samples;
    TRY(conversion_init(&trainer->conversion, counts, &options, &trainer->warnings));
    string_vector *binaries = &trainer->training->binaries;
    TRY(list_binaries(trainer, binaries));
    struct conversion_plan plan = {.binaries = {.items = (const char **)binaries->items, .count = binaries->count},
                                   .write = take_profile,
                                   .context = trainer};
    return conversion_write(&trainer->conversion, &plan);
}

static struct error *convert_recordings(struct trainer *trainer)
{
    training_deinit(trainer->training);
    warnings_deinit(&trainer->warnings);
    *trainer->training = (struct training){.runs = trainer->recordings.count};
    trainer->warnings = (struct warnings){0};
    trainer->conversion = (struct conversion){0};
    CLEANUP(counts_deinit) struct counts counts = {0};
    struct error *error = convert_counts(trainer, &counts);
    conversion_deinit(&trainer->conversion);
    trainer->training->is_enough = !error && trainer->sufficiency.is_enough;
    return error;
}

static struct error *check_debug_info(const struct workspace *work)
{
    struct binary *binary;
    struct error *error = select_open_binary(work->request->program, &(struct binary_options){0}, &binary);
    if (!error) {
        binary_destroy(binary);
        return NULL;
    }
    string_vector_deinit(&error->details);
    error->details = (string_vector){0};
    return error_detail(error,
                        "--program must be the linked file itself, with its debug info. libtool keeps it in .libs/.");
}

struct error *train_program(struct workspace *work, bool for_bolt, struct training *training)
{
    TRY(for_bolt ? NULL : check_debug_info(work));
    workspace_begin_step(work, "train", for_bolt ? "training the optimized build, for BOLT" : "training");
    CLEANUP(trainer_deinit) struct trainer trainer = {.work = work, .for_bolt = for_bolt, .training = training};
    uint64_t most = work->request->training_runs ? work->request->training_runs : TRAINING_DEFAULT_RUNS;
    double deadline = seconds_now() + 60 * TRAINING_MOST_MINUTES;
    for (uint64_t wanted = 1;;) {
        do
            TRY(record_once(&trainer));
        while (trainer.recordings.count < wanted && seconds_now() < deadline);
        struct error *error = convert_recordings(&trainer);
        bool is_last = training->runs >= most || seconds_now() >= deadline;
        if (error && (is_last || trainer.samples >= SAMPLES_OF_NO_DOUBT))
            return workspace_explain(work, error_context(error, "the training gave no profile"), work->request->train);
        /* Only clang can be told which code is cold. */
        bool is_done =
            training->is_enough && (for_bolt || training->is_from_gcc || trainer.sufficiency.tells_cold_code);
        if (!error)
            workspace_tell(work, "%s run%s: %s %s%s, %s", COUNTED(training->runs),
                           text_of_count(trainer.sufficiency.samples).text, trainer.sufficiency.noun,
                           text_plural(trainer.sufficiency.samples), is_done ? "which is enough" : "too few");
        double growth = error ? (double)MOST_GROWTH : fmin(fmax(trainer.sufficiency.factor, LEAST_GROWTH), MOST_GROWTH);
        error_destroy(error);
        if (is_done || is_last)
            break;
        wanted = MIN_OF((uint64_t)ceil((double)training->runs * growth), most);
    }
    warnings_absorb(work->warnings, &trainer.warnings);
    if (!training->is_enough)
        warnings_add(work->warnings, error_detail(error_new("too few samples for a good profile after %s run%s",
                                                            COUNTED(training->runs)),
                                                  "Give the training more work, or raise --train-runs or --overhead."));
    return NULL;
}
