/* hotfeed agent */
#include "fleet/agent/agent.h"

#include "base/text.h"
#include "cli/frame/print.h"
#include "cli/shared/recorder.h"
#include "cli/shared/spool_options.h"
#include "cli/shared/store_options.h"
#include "fleet/agent/opener.h"
#include "fleet/agent/rates.h"

#include <signal.h>
#include <sys/utsname.h>
#include <unistd.h>

struct agent_settings {
    const char *service, *host, *spool, *spool_size, *health, *pods;
    string_list labels, upload;
    double window;
    bool no_upload;
    struct store_settings store;
    struct recorder_settings recorder;
};

#define FIELD(name) offsetof(struct agent_settings, name)

static const struct command_option agent_option_table[] = {
    OPTION("service", "NAME", OPTION_TEXT, service, "The service that the windows are stored under."),
    OPTION("window", "SECONDS", OPTION_DURATION, window,
           "Write one object for each stretch of this length (default 60).", .least = 0.1, .most = 3600),
    OPTION("label", "NAME=VALUE", OPTION_LIST, labels, "Add a label to every window."),
    OPTION("host", "NAME", OPTION_TEXT, host, "Use this as the host label (default: the machine's name)."),
    OPTION("pods", "FILE", OPTION_TEXT, pods,
           "Record only the pods that this file lists: on each line a UID, then labels. It is reread."),
    FLAG("context", recorder.for_contexts,
         "Keep what a context-sensitive profile needs, in much larger windows; implies -g."),
    FLAG("no-upload", no_upload, "Upload no binaries."),
    OPTION("upload", "GLOB", OPTION_LIST, upload,
           "Also upload the binaries that match. With -a or -C, these are the only ones."),
    OPTION("spool", "DIR", OPTION_TEXT, spool,
           "Keep windows here until the store has them (default: in ~/.local/state/hotfeed)."),
    OPTION("spool-size", "SIZE", OPTION_TEXT, spool_size,
           "Drop the oldest windows beyond this many bytes, or K, M or G (default 256M)."),
    OPTION("health", "FILE", OPTION_TEXT, health, "Keep the agent's health in this file, as Prometheus text."),
    {0},
};

/* What one run owns. */
struct run {
    struct interner strings;
    label_list labels;
    struct spool spool;
    struct target target;
    struct event_plan plan;
    struct store *store;
    struct agent *agent;
    struct warnings warnings;
    string_vector notes;
};

static void run_deinit(struct run *run)
{
    agent_destroy(run->agent);
    store_close(run->store);
    opener_stop();
    event_plan_deinit(&run->plan);
    target_deinit(&run->target);
    VECTOR_DEINIT(&run->labels);
    interner_deinit(&run->strings);
    warnings_deinit(&run->warnings);
    string_vector_deinit(&run->notes);
}

static struct error *gather_labels(struct run *run, const struct agent_settings *settings)
{
    if (!settings->service)
        return error_detail(error_new("no service was named"), "Give --service NAME.");
    struct utsname system = {0};
    uname(&system);
    const char *host = settings->host ? settings->host : interner_string(&run->strings, system.nodename);
    TRY(label_check_value("service", settings->service));
    TRY(error_detail(label_check_value("host", host), "Give --host NAME."));
    labels_set(&run->labels, "service", settings->service);
    labels_set(&run->labels, "host", host);
    VECTOR_EACH(text, &settings->labels)
        TRY(error_context(labels_parse(&run->labels, *text, &run->strings), "--label"));
    return NULL;
}

static struct error *check_usage(struct run *run, const struct agent_settings *settings, string_list command)
{
    TRY(store_settings_check(&settings->store));
    TRY(gather_labels(run, settings));
    TRY(spool_parse_size(settings->spool_size, &run->spool.most_bytes));
    if (settings->no_upload && settings->upload.count)
        return error_new("--no-upload and --upload exclude each other");
    if (settings->recorder.events.data_addresses)
        return error_detail(error_new("the agent cannot take -d: data addresses never leave the host"),
                            "Use 'hotfeed record -d'.");
    if (settings->health && strcmp(settings->health, "-") == 0)
        return error_new("--health needs the name of a file");
    TRY(recorder_check(&settings->recorder, command));
    enum target_kind kind = target_request_kind(&settings->recorder.target);
    return settings->pods && kind != TARGET_CGROUP && kind != TARGET_CPUS ? error_new("--pods needs --cgroup or -a")
                                                                          : NULL;
}

static struct error *start(struct run *run, const struct agent_settings *settings, string_list command)
{
    const struct recorder_settings *recorder = &settings->recorder;
    TRY(target_init(&run->target, &recorder->target));
    TRY(recorder_plan(recorder, &run->target, &run->plan, &run->warnings));
    recorder_plan_stack_tops(recorder, &run->plan);
    bool chooses_rates = run->plan.source != SOURCE_SOFTWARE && !recorder->events.frequency && !recorder->events.period;
    if (chooses_rates)
        rates_fit_overhead(&run->plan, recorder->overhead);
    rates_add_clock(&run->plan);
    TRY(opener_start(
        &(struct opener_rules){&run->plan, &run->target, recorder->events.call_chains, recorder->off_cpu}));
    TRY(store_settings_open(&settings->store, true, &run->store));
    run->spool.directory = settings->spool;
    if (!settings->spool)
        TRY(spool_choose_directory(&run->spool, &settings->store, run->store, settings->service, &run->strings));
    run->agent = agent_create(&(struct agent_options){
        .session = {.plan = &run->plan,
                    .target = &run->target,
                    .command = command.count ? command.items : NULL,
                    .duration = recorder->duration,
                    .tracing = recorder_tracing(recorder),
                    .call_chains = recorder->events.call_chains,
                    .off_cpu = recorder->off_cpu,
                    .warnings = &run->warnings},
        .labels = &run->labels,
        .window = settings->window,
        .keeps_paths = recorder->for_contexts,
        .steers = chooses_rates && !recorder->events.events.count,
        .uploads = {.takes_targets = !settings->no_upload && run->target.kind != TARGET_CPUS,
                    .globs = settings->upload},
        .store = run->store,
        .spool = run->spool,
        .health_path = settings->health,
        .pods_path = settings->pods,
        .notes = &run->notes,
    });
    return agent_start(run->agent);
}

static void print_news(struct run *run)
{
    VECTOR_EACH(note, &run->notes)
        print_note("%s", *note);
    string_vector_deinit(&run->notes);
    print_warnings(&run->warnings);
}

static struct error *record(struct run *run, const struct agent_settings *settings)
{
    print_note("recording %s to %s, in windows of %g s", settings->service, store_url(run->store), settings->window);
    print_detail("source: %s (%s)", sample_source_name(run->plan.source), run->plan.description);
    if (run->plan.passed_over[0])
        print_detail("why: %s", run->plan.passed_over);
    print_detail("spool: %s", run->spool.directory);
    for (bool has_ended = false; !has_ended;) {
        print_news(run);
        TRY(agent_step(run->agent, &has_ended));
    }
    return NULL;
}

/* Returns an error if the agent takes windows with it. */
static struct error *print_summary(const struct run *run)
{
    const struct agent_health *health = agent_health(run->agent);
    const struct upload_totals *uploads = &health->uploads;
    print_note("recorded %s sample%s in %s window%s", COUNTED(health->samples), COUNTED(health->windows));
    print_detail("uploaded: %s window%s, %s binar%s", COUNTED(uploads->windows), text_of_count(uploads->binaries).text,
                 uploads->binaries == 1 ? "y" : "ies");
    if (health->lost_samples)
        print_detail("lost by the kernel: %s samples", text_of_count(health->lost_samples).text);
    if (uploads->dropped.windows)
        print_detail("dropped from the spool: %s window%s, %s samples", COUNTED(uploads->dropped.windows),
                     text_of_count(uploads->dropped.samples).text);
    if (uploads->spooled_bytes)
        print_detail("left in the spool for the next start: %s window%s", COUNTED(uploads->spooled_windows));
    if (uploads->unspooled_binaries)
        print_detail("binaries not uploaded: %s; supply them with 'hotfeed store add-binary'",
                     text_of_count(uploads->unspooled_binaries).text);
    if (!uploads->unspooled_windows)
        return NULL;
    return error_new("neither the spool nor the store took the last %s window%s", COUNTED(uploads->unspooled_windows));
}

static void do_nothing(int number)
{
    (void)number;
}

static int run_agent(void *untyped_settings, string_list command)
{
    struct agent_settings *settings = untyped_settings;
    struct recorder_settings *recorder = &settings->recorder;
    recorder->events.call_chains |= recorder->off_cpu || recorder->for_contexts;
    CLEANUP(run_deinit) struct run run = {0};
    TRY_USAGE(check_usage(&run, settings, command));

    /* It must not be fatal before the session listens. Unlike SIG_IGN, a handler is not passed on to a command. */
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
    struct error *error = start(&run, settings, command);
    bool has_started = !error;
    if (has_started)
        error = record(&run, settings);
    bool is_stuck = run.agent && !agent_finish(run.agent);
    print_news(&run);
    const struct session *session = run.agent ? agent_session(run.agent) : NULL;
    int status =
        error ? print_failure(error, recorder_failure_status(session)) : session_summary(session)->command_status;
    if (has_started && (error = print_summary(&run)))
        status = print_failure(error, STATUS_OWN_FAILURE);
    if (is_stuck) {
        agent_end_command(run.agent);
        _exit(status);
    }
    return status;
}

const struct command agent_command = {
    .name = "agent",
    .summary = "Record continuously into a store",
    .usage = "--store STORE --service NAME [OPTIONS] (-p PID,... | -a | -C LIST | --cgroup PATH)\n"
             "--store STORE --service NAME [OPTIONS] -- COMMAND [ARGUMENT...]",
    .description = "Samples its target without end, and stores the counts of each window, with the target's binaries. "
                   "It follows new and restarted processes. Windows wait in a spool on disk while the store cannot be "
                   "reached. Arguments, environment, registers, memory and data addresses never leave the host.\n"
                   "SIGTERM and Ctrl-C store the open window and end the agent. SIGUSR2 takes a denser profile for 30 "
                   "seconds. The exit status is as for record.",
    .examples = "hotfeed agent --store s3://profiles/prod --service search --source software \\\n"
                "    --cgroup /system.slice/search.service\n"
                "hotfeed agent --store ./store --service app --label zone=a -- ./app",
    .groups = {{"Store", store_location_options, FIELD(store)},
               {"Options", agent_option_table, 0},
               {"Recording", recorder_options, FIELD(recorder)}},
    .settings_size = sizeof(struct agent_settings),
    .defaults = &(const struct agent_settings){.window = 60, .recorder.overhead = 1},
    .runs_program = true,
    .run = run_agent,
};
