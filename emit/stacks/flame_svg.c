#include "emit/stacks/flame_svg.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char flame_script[] = {
#include "emit/stacks/flame.js.inc"
};
static const char script[] = {
#include "emit/stacks/flame_svg.js.inc"
};
static const char style[] = {
#include "emit/stacks/flame.css.inc"
};

/* In pixels. write_script() passes them on. */
enum {
    MARGIN = 10,
    HEAD = 62,
    FOOT = 34,
    ROW = 17,
};
#define LETTER 7.3
#define LEAST_DRAWN_WIDTH 0.5

/* Each colour is a style class. A differential has SHADES steps of blue, white, then as many of red. */
enum {
    SHADES = 10
};

struct picture {
    const struct flame_graph *graph;
    const struct flame_svg_options *options;
    struct buffer *svg;
    double whole, least_drawn; /* weights */
    double greatest_change;
    uint32_t height;
};

/* NULL if the character can stand as it is. XML has no room for U+FFFE and U+FFFF. */
static const char *entity_of(const char *character, size_t length)
{
    static const char *const entities[0x80] = {
        ['<'] = "&#60;", ['>'] = "&#62;", ['&'] = "&#38;", ['"'] = "&#34;", ['\''] = "&#39;"};
    if (length == 1)
        return entities[(uint8_t)*character];
    bool is_forbidden = text_starts_with(character, "\xef\xbf\xbe") || text_starts_with(character, "\xef\xbf\xbf");
    return is_forbidden ? "&#xfffd;" : NULL;
}

/* At most `most` characters of printable text. */
static void append_text(struct buffer *svg, const char *text, size_t most)
{
    CLEANUP(buffer_deinit) struct buffer printable = {0};
    text_append_printable(&printable, text);
    const char *rest = buffer_as_string(&printable);
    for (size_t count = 0, length; *rest; count++, rest += length) {
        length = text_character_length(rest);
        if (count + 2 == most && strlen(rest) > 2) {
            buffer_text(svg, "..");
            return;
        }
        const char *entity = entity_of(rest, length);
        buffer_append(svg, entity ? entity : rest, entity ? strlen(entity) : length);
    }
}

static double change_of(const fine_weight weights[2])
{
    return (double)weights[FLAME_SHOWN] - (double)weights[FLAME_BASE];
}

static bool is_kept(const struct picture *picture, const struct flame_node *node)
{
    double total = (double)node->total[FLAME_SHOWN];
    return !node->depth || (total > 0 && total >= picture->options->least_share * picture->whole);
}

static bool is_drawn(const struct picture *picture, const struct flame_node *node)
{
    return !node->depth || (is_kept(picture, node) && (double)node->total[FLAME_SHOWN] >= picture->least_drawn);
}

static int shade_of(const char *name, enum frame_kind kind)
{
    bool has_no_name = kind == FRAME_PLAIN && name[0] == '[';
    return (int)(has_no_name ? FRAME_GROUP : kind) * SHADES + (int)(hash_bytes(name, strlen(name)) % SHADES);
}

static struct colour_text text_of_shade(int shade)
{
    static const struct {
        int hue, hue_step, saturation;
    } kinds[] = {
        [FRAME_PLAIN] = {8, 4, 90}, [FRAME_INLINED] = {160, 3, 52}, [FRAME_KERNEL] = {215, 3, 80}, [FRAME_GROUP] = {0}};
    int kind = shade / SHADES;
    struct colour_text colour;
    snprintf(colour.text, sizeof colour.text, "hsl(%d,%d%%,%d%%)",
             kinds[kind].hue + kinds[kind].hue_step * (shade % SHADES), kinds[kind].saturation,
             (kind ? 74 : 63) + shade % 3 * 2);
    return colour;
}

struct colour_text flame_colour(const char *name, enum frame_kind kind)
{
    return text_of_shade(shade_of(name, kind));
}

static int colour_of(const struct picture *picture, const struct flame_node *node)
{
    const struct flame_label *label = flame_graph_label(picture->graph, node);
    if (!picture->graph->has_base)
        return shade_of(label->name, (enum frame_kind)label->kind);
    return SHADES + (int)lround((double)SHADES * change_of(node->self) / picture->greatest_change);
}

static void write_style(const struct picture *picture)
{
    struct buffer *svg = picture->svg;
    buffer_format(svg, "<style><![CDATA[\n%s", style);
    for (int i = 0; picture->graph->has_base && i <= 2 * SHADES; i++) {
        int pale = 240 - 16 * abs(i - SHADES);
        buffer_format(svg, ".c%d{fill:rgb(%d,%d,%d)}\n", i, i > SHADES ? 255 : pale, pale, i < SHADES ? 255 : pale);
    }
    for (int i = 0; !picture->graph->has_base && i < SHADES * (FRAME_GROUP + 1); i++)
        buffer_format(svg, ".c%d{fill:%s}\n", i, text_of_shade(i).text);
    buffer_text(svg, "]]></style>\n");
}

static void write_legend(const struct picture *picture)
{
    const struct flame_graph *graph = picture->graph;
    struct buffer *svg = picture->svg;
    buffer_format(svg, "<text id=\"legend\" x=\"%d\" y=\"50\">", MARGIN);
    double gone = 0;
    bool has_kind[FRAME_GROUP + 1] = {0};
    VECTOR_EACH(node, &graph->nodes) {
        gone += node->total[FLAME_SHOWN] ? 0 : (double)node->self[FLAME_BASE];
        has_kind[flame_graph_label(graph, node)->kind] = true;
    }
    if (graph->has_base)
        buffer_format(svg, "Own share: <tspan class=\"c%d\">■</tspan> grew <tspan class=\"c0\">■</tspan> shrank. ",
                      2 * SHADES);
    if (gone > 0) {
        append_text(svg, text_of_share(gone / picture->whole).text, SIZE_MAX);
        buffer_text(svg, " of the base was in stacks that are gone.");
    }
    if (!graph->has_base && has_kind[FRAME_INLINED])
        buffer_format(svg, "<tspan class=\"c%d\">■</tspan> inlined ", FRAME_INLINED * SHADES);
    if (!graph->has_base && has_kind[FRAME_KERNEL])
        buffer_format(svg, "<tspan class=\"c%d\">■</tspan> kernel", FRAME_KERNEL * SHADES);
    buffer_text(svg, "</text>\n");
}

static void write_head(const struct picture *picture)
{
    struct buffer *svg = picture->svg;
    int width = FLAME_WIDTH + 2 * MARGIN;
    buffer_format(svg,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n",
                  width, picture->height, width, picture->height);
    write_style(picture);
    buffer_text(svg, "<rect id=\"paper\" width=\"100%\" height=\"100%\"/>\n<text id=\"title\" x=\"50%\" y=\"24\">");
    append_text(svg, picture->options->title, SIZE_MAX);
    buffer_text(svg, "</text>\n");
    write_legend(picture);
}

static void write_frame(const struct picture *picture, const struct flame_node *node, double start)
{
    struct buffer *svg = picture->svg;
    const struct flame_label *label = flame_graph_label(picture->graph, node);
    double share = (double)node->total[FLAME_SHOWN] / picture->whole;
    double x = (double)MARGIN + FLAME_WIDTH * start / picture->whole, width = FLAME_WIDTH * share;
    uint32_t y =
        picture->options->is_inverted ? HEAD + node->depth * ROW : picture->height - FOOT - (node->depth + 1) * ROW;
    buffer_text(svg, "<g><title>");
    append_text(svg, label->name, SIZE_MAX);
    buffer_format(svg, " (%s ", text_of_weight(node->total[FLAME_SHOWN], true).text);
    append_text(svg, picture->options->unit, SIZE_MAX);
    buffer_format(svg, ", %.2f%%", 100 * share);
    if (picture->graph->has_base)
        buffer_format(svg, "; %+.2f%%", 100 * change_of(node->self) / picture->whole);
    buffer_format(svg, ")</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" class=\"c%d\"/>", x, y, width,
                  ROW - 1, colour_of(picture, node));
    if (width >= 4 * LETTER) {
        buffer_format(svg, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + ROW - 5);
        append_text(svg, label->name, (size_t)((width - 4) / LETTER));
        buffer_text(svg, "</text>");
    }
    buffer_text(svg, "</g>\n");
}

/* The script's numbers for each frame: how far back its parent is, label, colour, the gap before it, total, self, and
 * the base's two. */
static void write_numbers(const struct picture *picture, const struct flame_node *node, size_t distance, size_t label,
                          fine_weight gap, struct buffer *numbers)
{
    buffer_format(numbers, "%s%zu,%zu,%d", node->depth ? ",\n" : "", distance, label, colour_of(picture, node));
    fine_weight weights[] = {gap, node->total[FLAME_SHOWN], node->self[FLAME_SHOWN], node->total[FLAME_BASE],
                             node->self[FLAME_BASE]};
    for (size_t i = 0; i < COUNT_OF(weights) - (picture->graph->has_base ? 0 : 2); i++) {
        buffer_u8(numbers, ',');
        buffer_text(numbers, weights[i] ? text_of_weight(weights[i], false).text : "0");
    }
}

/* A line for each label in use: a digit for its kind, then its name. Returns the label's line. */
static size_t write_label(struct interner *used, const struct flame_label *label, struct buffer *lines)
{
    size_t count = used->entries.count, number = interner_add(used, label, sizeof *label);
    if (number == count) {
        buffer_format(lines, "%d", (int)label->kind);
        append_text(lines, label->name, SIZE_MAX);
        buffer_u8(lines, '\n');
    }
    return number;
}

static void write_frames(const struct picture *picture)
{
    struct buffer *svg = picture->svg;
    CLEANUP(buffer_deinit) struct buffer numbers = {0};
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    CLEANUP(interner_deinit) struct interner used = {0};
    struct row {
        fine_weight next, gap;
        size_t parent; /* among those that are kept */
    };
    size_t kept = 0;
    AUTO_FREE struct row *rows = memory_zeroed(picture->graph->nodes.count + 1, sizeof *rows);
    buffer_text(svg, "<g id=\"frames\">\n");
    VECTOR_EACH(node, &picture->graph->nodes) {
        struct row *row = &rows[node->depth];
        row[1] = (struct row){.next = row->next, .parent = kept};
        if (is_drawn(picture, node))
            write_frame(picture, node, (double)row->next);
        if (is_kept(picture, node))
            write_numbers(picture, node, kept++ - row->parent,
                          write_label(&used, flame_graph_label(picture->graph, node), &labels), row->gap, &numbers);
        row->gap = is_kept(picture, node) ? 0 : row->gap + node->total[FLAME_SHOWN];
        row->next += node->total[FLAME_SHOWN];
    }
    buffer_text(svg, "</g>\n<metadata id=\"labels\">");
    buffer_append(svg, labels.items, labels.count);
    buffer_text(svg, "</metadata>\n<metadata id=\"numbers\">[");
    buffer_append(svg, numbers.items, numbers.count);
    buffer_text(svg, "]</metadata>\n");
}

static void write_script(const struct picture *picture)
{
    struct buffer *svg = picture->svg;
    buffer_text(svg, "<metadata id=\"unit\">");
    append_text(svg, picture->options->unit, SIZE_MAX);
    buffer_format(
        svg,
        "</metadata>\n<script><![CDATA[\n\"use strict\";\n{\nconst margin = %d, head = %d, foot = %d, "
        "row = %d, letter = %g, leastWidth = %.17g, inverted = %d, hasBase = %d;\n%s%s}\n]]></script>\n</svg>\n",
        MARGIN, HEAD, FOOT, ROW, LETTER, FLAME_WIDTH * picture->least_drawn / picture->whole,
        picture->options->is_inverted, picture->graph->has_base, flame_script, script);
}

void flame_svg_write(const struct flame_graph *graph, const struct flame_svg_options *options, struct buffer *svg)
{
    struct picture picture = {.graph = graph, .options = options, .svg = svg};
    picture.whole = fmax((double)graph->nodes.items[0].total[FLAME_SHOWN], 1);
    picture.least_drawn =
        picture.whole * (options->least_share < 0 ? LEAST_DRAWN_WIDTH / FLAME_WIDTH : options->least_share);
    /* Rounding in the base's scaling must not get the deepest colour. */
    picture.greatest_change = picture.whole / 1000;
    uint32_t depth = 0;
    VECTOR_EACH(node, &graph->nodes) {
        depth = is_drawn(&picture, node) ? MAX_OF(depth, node->depth) : depth;
        if (is_kept(&picture, node))
            picture.greatest_change = fmax(picture.greatest_change, fabs(change_of(node->self)));
    }
    picture.height = HEAD + (depth + 1) * ROW + FOOT;
    write_head(&picture);
    write_frames(&picture);
    write_script(&picture);
}
