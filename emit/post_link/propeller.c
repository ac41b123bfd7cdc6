#include "emit/post_link/propeller.h"

#include "base/text.h"
#include "binary/symbol_names.h"
#include "convert/layout/block_plan.h"

#include <inttypes.h>
#include <string.h>

/* Start-up code never has a map, and is not worth a warning. */
static const double NOTABLE_SHARE = 0.01;

struct syntax {
    const char *header, *function, *alias, *cluster;
};

/* Clang before 18 ignores the newer form without a word. */
static const struct syntax older = {"", "!", "/", "\n!!"}, newer = {"v1\n", "f ", " ", "\nc "};

struct writer {
    const struct syntax *syntax;
    struct buffer *clusters, *order;
    struct buffer cold_order;
    struct symbol_names names;
    size_t functions, left_out;
    const char *first_left_out;
};

/* Neither file has a way to escape. */
static bool can_be_listed(const struct writer *writer, const struct symbol_name *name)
{
    return !name->is_ambiguous && !strpbrk(name->text, "\r\n") && !strstr(name->text, writer->syntax->alias) &&
           !strchr(name->text, ' ');
}

/* Returns the first name, or NULL if there is none to write. */
static const char *write_cluster(struct writer *writer, const struct planned_function *function,
                                 const struct symbol_name *names, size_t count)
{
    const char *first = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!names[i].is_function || !can_be_listed(writer, &names[i]))
            continue;
        buffer_format(writer->clusters, "%s%s", first ? writer->syntax->alias : writer->syntax->function,
                      names[i].text);
        first = first ? first : names[i].text;
        /* The cold part is named after the definition, and the symbols do not tell which alias that is. */
        if (function->has_cold_part)
            buffer_format(&writer->cold_order, "%s.cold\n", names[i].text);
    }
    if (!first)
        return NULL;
    for (size_t i = 0; i < function->ids.count; i++)
        buffer_format(writer->clusters, "%s%" PRIu64, i ? " " : writer->syntax->cluster, function->ids.items[i]);
    buffer_text(writer->clusters, "\n");
    return first;
}

static void write_function(struct writer *writer, const struct planned_function *function)
{
    size_t count;
    const struct symbol_name *names = symbol_names_at(&writer->names, function->entry, &count);
    if (!names)
        return;
    const char *name = write_cluster(writer, function, names, count);
    if (name) {
        buffer_format(writer->order, "%s\n", name);
        writer->functions++;
    } else if (writer->left_out++ == 0) {
        writer->first_left_out = names->text;
    }
}

static void warn_of_gaps(const struct writer *writer, const struct hot_code *hot, const struct block_plan *plan,
                         const struct conversion *conversion)
{
    double unmapped = share_of(plan->unmapped, hot->fit.counted);
    if (unmapped >= NOTABLE_SHARE)
        warnings_add(
            conversion->warnings,
            error_detail(error_new("%s of the %s in %s are in functions without a block address map",
                                   text_of_share(unmapped).text, conversion->scale.from_stacks ? "ranges" : "samples",
                                   binary_path(hot->binary)),
                         "They are left out. Build all hot files with the flag for the map."));
    if (writer->left_out)
        warnings_add(conversion->warnings,
                     error_detail(error_new("left out %zu function%s with a name that is shared or cannot be written, "
                                            "such as %s",
                                            writer->left_out, text_plural(writer->left_out), writer->first_left_out),
                                  "Build with 'hotfeed flags --unique-names' to tell static functions apart."));
}

struct error *propeller_write(struct hot_code *hot, const struct conversion *conversion, struct buffer *clusters,
                              struct buffer *order, size_t *functions)
{
    CLEANUP(block_map_deinit) struct block_map map = {0};
    TRY(block_map_read(&map, hot->binary));
    CLEANUP(block_plan_deinit) struct block_plan plan;
    block_plan_init(&plan, hot, &map, conversion);

    struct writer writer = {.syntax = map.has_old_compiler ? &older : &newer, .clusters = clusters, .order = order};
    symbol_names_init(&writer.names, hot->binary);
    buffer_text(clusters, writer.syntax->header);
    VECTOR_EACH(function, &plan.functions)
        write_function(&writer, function);
    buffer_text(order, buffer_as_string(&writer.cold_order));
    warn_of_gaps(&writer, hot, &plan, conversion);
    *functions = writer.functions;
    buffer_deinit(&writer.cold_order);
    symbol_names_deinit(&writer.names);
    return NULL;
}
