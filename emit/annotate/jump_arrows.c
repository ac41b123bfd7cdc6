#include "emit/annotate/jump_arrows.h"

enum {
    MOST_LANES = 8,
    UP = 1,
    DOWN = 2,
    RIGHT = 4,
};

struct jump {
    size_t top, bottom;
    uint64_t count;
};

static int compare_jumps(const void *left, const void *right)
{
    const struct jump *a = left, *b = right;
    ORDER_BY(b->count, a->count);
    ORDER_BY(a->bottom - a->top, b->bottom - b->top);
    return compare_u64(a->top, b->top);
}

static uint8_t *cell_at(const struct jump_arrows *arrows, size_t instruction, size_t lane)
{
    return &arrows->cells[instruction * MOST_LANES + lane];
}

static bool take_lane(struct jump_arrows *arrows, const struct jump *jump, size_t lane)
{
    for (size_t i = jump->top; i <= jump->bottom; i++)
        if (*cell_at(arrows, i, lane))
            return false;
    for (size_t i = jump->top; i <= jump->bottom; i++)
        *cell_at(arrows, i, lane) = (uint8_t)(i == jump->top      ? DOWN | RIGHT
                                              : i == jump->bottom ? UP | RIGHT
                                                                  : UP | DOWN);
    arrows->lanes = MAX_OF(arrows->lanes, lane + 1);
    return true;
}

void jump_arrows_init(struct jump_arrows *arrows, const struct annotated_function *function, size_t most_lanes)
{
    *arrows = (struct jump_arrows){.function = function,
                                   .cells = memory_zeroed(function->instructions.count + 1, MOST_LANES)};
    AUTO_VECTOR VECTOR(struct jump) jumps = {0};
    const struct annotated_instruction *instructions = function->instructions.items;
    for (size_t from = 0; from < function->instructions.count; from++) {
        size_t to = instructions[from].jumps_to;
        if (to != SIZE_MAX && to != from && !instructions[from].is_folded && !instructions[to].is_folded)
            VECTOR_PUSH(&jumps, (struct jump){MIN_OF(from, to), MAX_OF(from, to), instructions[from].recorded});
    }
    VECTOR_SORT(&jumps, compare_jumps);
    VECTOR_EACH(jump, &jumps)
        for (size_t lane = 0; lane < MIN_OF(most_lanes, MOST_LANES); lane++)
            if (take_lane(arrows, jump, lane))
                break;
}

static void put_symbol(struct terminal *terminal, const char *unicode, const char *ascii)
{
    terminal_put(terminal, COLOUR_NONE, terminal->style.has_unicode ? unicode : ascii);
}

void jump_arrows_put(const struct jump_arrows *arrows, size_t instruction, struct terminal *terminal)
{
    bool is_crossed = false;
    for (size_t lane = arrows->lanes; lane-- > 0;) {
        uint8_t cell = *cell_at(arrows, instruction, lane);
        if (cell == (DOWN | RIGHT))
            put_symbol(terminal, is_crossed ? "┬" : "┌", ",");
        else if (cell == (UP | RIGHT))
            put_symbol(terminal, is_crossed ? "┴" : "└", "`");
        else if (cell)
            put_symbol(terminal, "│", "|");
        else
            put_symbol(terminal, is_crossed ? "─" : " ", is_crossed ? "-" : " ");
        is_crossed |= (cell & RIGHT) != 0;
    }
    const struct annotated_instruction *shown = &arrows->function->instructions.items[instruction];
    if (shown->is_target)
        put_symbol(terminal, "→", ">");
    else if (shown->jumps_to != SIZE_MAX)
        put_symbol(terminal, shown->jumps_to < instruction ? "↑" : "↓", shown->jumps_to < instruction ? "^" : "v");
    else
        put_symbol(terminal, " ", " ");
}

void jump_arrows_put_before(const struct jump_arrows *arrows, size_t instruction, struct terminal *terminal)
{
    for (size_t lane = arrows->lanes; lane-- > 0;) {
        bool passes = *cell_at(arrows, instruction, lane) & UP;
        put_symbol(terminal, passes ? "│" : " ", passes ? "|" : " ");
    }
    put_symbol(terminal, " ", " ");
}

void jump_arrows_deinit(struct jump_arrows *arrows)
{
    free(arrows->cells);
}
