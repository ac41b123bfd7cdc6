#include "cli/drop_in/drop_in.h"

#include "base/text.h"
#include "base/version.h"
#include "cli/drop_in/drop_in_flags.h"
#include "cli/frame/command.h"
#include "cli/frame/print.h"
#include "load/input_kind.h"

#include <string.h>
#include <sys/stat.h>

extern const struct command convert_command;

const struct drop_in_tool *drop_in_find(const char *name)
{
    for (const struct drop_in_tool *tool = drop_in_tools; tool->name; tool++) {
        if (!text_starts_with(name, tool->name))
            continue;
        const char *rest = name + strlen(tool->name);
        if (!*rest || (rest[0] == '-' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789.")]))
            return tool;
    }
    return NULL;
}

static void print_help(const struct drop_in_tool *tool)
{
    print_result("Usage: hotfeed %s FLAG...", tool->name);
    print_result("%s", "");
    print_result("Runs 'hotfeed convert' with the flags and defaults of %s.", tool->name);
    print_result("A flag has one dash or two, and its value follows = or a space.");
    print_result("%s", "");
    print_result("Flags:");
    for (size_t i = 0; i < COUNT_OF(tool->flags); i++) {
        for (const struct drop_in_flag *flag = tool->flags[i]; flag && flag->name; flag++) {
            const char *value = flag->is_switch ? "" : "=VALUE";
            if (flag->only)
                print_result("  --%s=%s", flag->name, flag->only);
            else
                print_result("  --%s%s%s", flag->name, value, flag->is_stored ? "" : " (changes nothing)");
        }
    }
    print_result("%s", "");
    print_result("Example:");
    print_result("  hotfeed %s %s", tool->name, tool->example);
}

static bool has_format(const struct drop_in_request *request, const char *format)
{
    return strcmp(request->format, format) == 0;
}

static struct error *check_request(const struct drop_in_tool *tool, const struct drop_in_request *request)
{
    if (!request->binary)
        return error_new("no binary is named: give --binary");
    if (!request->output)
        return error_new("no output is named: give %s", tool->output_flag);
    if (!request->perf_data == !request->perf_script)
        return error_new("give one of --perfdata and --perfscript");
    if (request->symbol_order && !has_format(request, "propeller"))
        return error_new("--propeller_symorder needs --format=propeller");
    for (const char *const *format = tool->formats; *format; format++)
        if (has_format(request, *format))
            return NULL;
    return error_new("--format=%s is not supported by hotfeed's %s", request->format, tool->name);
}

static void add_word(string_vector *words, const char *word)
{
    VECTOR_PUSH(words, string_copy(word));
}

/* Adds nothing without a value. */
static void add_option(string_vector *words, const char *option, const char *value)
{
    if (value)
        VECTOR_PUSH(words, string_format("%s=%s", option, value));
}

static void add_format(string_vector *words, const struct drop_in_request *request)
{
    if (has_format(request, "binary"))
        print_note("writing extbinary for --format=binary: clang reads both alike");
    const char *format = has_format(request, "binary") ? "extbinary" : request->format;
    add_option(words, "--format", format);
    if (strcmp(format, "extbinary") == 0) {
        if (request->md5)
            add_word(words, "--md5");
        add_word(words, request->symbol_list ? "--symbol-list" : "--no-symbol-list");
    } else if (request->md5 || request->symbol_list) {
        print_note("MD5 names and the symbol list need --format=extbinary, and are left out");
    }
    add_option(words, "--symbol-order", request->symbol_order);
    const char *version = request->gcov_version;
    bool is_hex_digit = version && text_starts_with(version, "0x") && strlen(version) == strlen("0x1");
    add_option(words, "--gcov-version", is_hex_digit ? version + strlen("0x") : version);
}

/* One name a line. */
static struct error *add_listed_inputs(string_vector *words, const char *list)
{
    struct input *input = NULL;
    TRY(input_open(list, &input));
    size_t before = words->count, length = 0;
    char *line = NULL;
    struct error *error = input_decode_text(input);
    while (!error && !(error = input_line(input, &line, &length)) && line)
        if (length && line[0] != '#')
            add_word(words, line);
    input_destroy(input);
    return error || words->count > before ? error : error_new("%s lists no recording", list);
}

static struct error *add_inputs(string_vector *words, const struct drop_in_tool *tool, const char *input)
{
    add_word(words, "--");
    struct stat status;
    if (!tool->takes_input_lists || stat(input, &status) == 0) {
        add_word(words, input);
        return NULL;
    }
    if (input[0] == '@')
        return add_listed_inputs(words, input + 1);
    for (const char *name = input; *(name += strspn(name, ";")); name += strcspn(name, ";"))
        VECTOR_PUSH(words, string_copy_length(name, strcspn(name, ";")));
    return NULL;
}

static struct error *translate(string_vector *words, const struct drop_in_tool *tool,
                               const struct drop_in_request *request)
{
    const char *input = request->perf_data ? request->perf_data : request->perf_script;
    add_option(words, "--binary", request->binary);
    add_option(words, "--debug-file", request->debug_binary);
    add_option(words, "--output", request->output);
    add_format(words, request);
    VECTOR_EACH(event, &request->events)
        add_option(words, "--event", *event);
    VECTOR_EACH(list, &request->event_lists)
        for (const char *name = *list; *(name += strspn(name, ",")); name += strcspn(name, ","))
            VECTOR_PUSH(words, string_format("--event=%.*s", (int)strcspn(name, ","), name));
    if (tool->keeps_raw_counts)
        add_word(words, "--raw-counts");
    if (tool->chooses_contexts && !request->ignores_call_chains && input_has_call_chains(input)) {
        add_word(words, "--context");
        if (!request->nests_contexts)
            add_word(words, "--flat-contexts");
    }
    return add_inputs(words, tool, input);
}

int drop_in_main(const struct drop_in_tool *tool, char *const *arguments)
{
    CLEANUP(drop_in_request_deinit) struct drop_in_request request = {0};
    struct error *error = drop_in_parse(tool, arguments, &request);
    if (request.wants_help)
        print_help(tool);
    if (request.wants_version)
        print_result("hotfeed %s, standing in for %s", hotfeed_version, tool->name);
    if (!error && (request.wants_help || request.wants_version))
        return STATUS_SUCCESS;
    if (!error)
        error = check_request(tool, &request);
    if (error)
        return print_failure(error_detail(error, "See 'hotfeed %s --help'.", tool->name), STATUS_USAGE);

    CLEANUP(string_vector_deinit) string_vector words = {0};
    error = translate(&words, tool, &request);
    VECTOR_PUSH(&words, NULL);
    return error ? print_failure(error, STATUS_FAILURE) : command_main(&convert_command, words.items);
}
