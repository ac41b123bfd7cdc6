#include "convert/gcc/gcc_statements.h"

#include "convert/flow/line_copies.h"
/* Counts are sampled, so those that differ by a small fraction stand for the same block. */
enum {
    LESSER_BY = 32,
    EQUAL_WITHIN = 256,
};

struct known_statement {
    uint64_t frame, place;
    const struct source_statement *statement;
    uint64_t at_loop_end, elsewhere;
};

struct known_line {
    uint64_t frame_key, number;
    const struct source_frame *frame;
    uint64_t whole, rounds, lesser; /* `rounds` is 0 unless it holds a loop's test */
    bool has_lesser, has_test, has_arm;
};

struct counter {
    const struct flow_graph *graph;
    struct block_walk walk;
    MAP(struct known_statement) statements;
    MAP(struct known_line) lines;
    line_pieces pieces; /* a line is twice a number in `statements`, plus 1 at the end of a loop */
};

/* All of a function's code is that of the marker of its entry. */
static bool has_code_of(const struct flow_graph *graph, const struct flow_block *block,
                        const struct source_statement *statement)
{
    for (size_t i = block->first; i < block->end; i++) {
        struct source_interval interval =
            source_interval_at(graph->source, graph->instructions.items[i].decoded.address);
        const struct source_frame *frame = interval.frame;
        uint32_t line = interval.line;
        for (; frame && frame != statement->frame; frame = frame->caller)
            line = frame->call_line;
        if (frame && (line == statement->line || statement->line == frame->declaration_line))
            return true;
    }
    return false;
}

/* A marker at the end of one block has the address of the next, unless padding or a jump lies between. */
static bool follows_closely(const struct flow_graph *graph, size_t index)
{
    const struct flow_instruction *instruction = &graph->instructions.items[index];
    return index && instruction->is_target && flow_graph_next_is_adjacent(graph, index - 1) &&
           instruction_can_fall_through(instruction[-1].decoded.kind) &&
           instruction[-1].decoded.kind != INSTRUCTION_PADDING;
}

static bool ends_loop(const struct counter *counter, size_t block)
{
    const struct block_walk *walk = &counter->walk;
    for (size_t edge = walk->first_edges[block]; edge < walk->first_edges[block + 1]; edge++)
        if (walk->closes_loop[edge])
            return flow_graph_last_of(counter->graph, block)->kind == INSTRUCTION_CONDITIONAL;
    return false;
}

static void add_piece(struct counter *counter, const struct source_statement *statement, size_t block, uint64_t count)
{
    uint64_t place = (uint64_t)statement->line << 32 | statement->column;
    struct known_statement *known = MAP_PUT(&counter->statements, (uintptr_t)statement->frame, place);
    known->statement = statement;
    uint64_t line = 2 * (uint64_t)(known - counter->statements.items) + ends_loop(counter, block);
    VECTOR_PUSH(&counter->pieces, (struct line_piece){.line = line, .block = block, .count = count, .factor = 1});
}

static void count_block(struct counter *counter, size_t number)
{
    const struct flow_graph *graph = counter->graph;
    const struct flow_block *block = &graph->blocks.items[number];
    const struct flow_instruction *first = &graph->instructions.items[block->first];
    uint64_t last_address = flow_graph_last_of(graph, number)->address;
    /* Markers are in the order of execution, so all after the first that is surely the block's are the block's too. */
    bool is_before = follows_closely(graph, block->first);
    size_t i = VECTOR_COUNT_UP_TO(&graph->source->statements, first->decoded.address - 1);
    for (; i < graph->source->statements.count && graph->source->statements.items[i].address <= last_address; i++) {
        const struct source_statement *statement = &graph->source->statements.items[i];
        const struct flow_instruction *at = flow_graph_instruction_at(graph, statement->address);
        is_before = is_before && at == first && !has_code_of(graph, block, statement);
        if (is_before)
            add_piece(counter, statement, number - 1, first[-1].onward);
        else if (at)
            add_piece(counter, statement, number, at->executions);
    }
}

/* A rotated loop has one copy of its test at its end, and one before it. Both are one block when GCC reads counts. */
static uint64_t whole_count(const struct known_statement *known)
{
    return known->at_loop_end > known->elsewhere ? add_saturating(known->at_loop_end, known->elsewhere)
                                                 : known->elsewhere;
}

static void count_statements(struct counter *counter)
{
    for (size_t block = 0; block < counter->graph->blocks.count; block++)
        count_block(counter, block);
    line_copies_join(counter->graph, &counter->walk, &counter->pieces);
    VECTOR_EACH(piece, &counter->pieces) {
        struct known_statement *known = &counter->statements.items[piece->line / 2];
        *(piece->line % 2 ? &known->at_loop_end : &known->elsewhere) = piece->count;
    }
    VECTOR_EACH(known, &counter->statements) {
        struct known_line *line = MAP_PUT(&counter->lines, known->frame, known->statement->line);
        line->frame = known->statement->frame;
        line->whole = MAX_OF(line->whole, whole_count(known));
        line->rounds = MAX_OF(line->rounds, known->at_loop_end);
    }
}

/* The count that the other lines of its hottest block have. */
static uint64_t usual_count(const struct known_line *line)
{
    return line->rounds ? line->rounds : line->whole;
}

static bool is_lesser(const struct known_line *line, uint64_t count)
{
    return count < usual_count(line) - usual_count(line) / LESSER_BY;
}

static void note_part(struct known_line *line, uint64_t count)
{
    if (!is_lesser(line, count))
        return;
    line->lesser = MAX_OF(line->lesser, count);
    line->has_lesser = true;
}

/* Statements, tests and calls stay in their blocks. Other instructions only hint at the arms of a `?:`. */
static void find_lesser_parts(struct counter *counter)
{
    VECTOR_EACH(known, &counter->statements)
        note_part(MAP_PUT(&counter->lines, known->frame, known->statement->line), whole_count(known));
    VECTOR_EACH(instruction, &counter->graph->instructions) {
        enum instruction_kind kind = instruction->decoded.kind;
        struct source_interval interval = source_interval_at(counter->graph->source, instruction->decoded.address);
        struct known_line *line = MAP_FIND(&counter->lines, (uintptr_t)interval.frame, interval.line);
        if (!line || kind == INSTRUCTION_PADDING)
            continue;
        line->has_test |= kind == INSTRUCTION_CONDITIONAL;
        if (kind == INSTRUCTION_CONDITIONAL || kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_CALL)
            note_part(line, instruction->executions);
        else
            line->has_arm |= is_lesser(line, instruction->executions);
    }
    /* Both arms get the line's count, and their sum must not pass the test's. */
    VECTOR_EACH(line, &counter->lines)
        if (!line->has_lesser && line->has_arm && line->has_test && !line->rounds)
            note_part(line, line->whole / 2);
}

struct shown_count {
    uint64_t frame, count;
};
typedef VECTOR(struct shown_count) shown_counts;

static int compare_shown(const void *left, const void *right)
{
    const struct shown_count *a = left, *b = right;
    return a->frame != b->frame ? compare_u64(a->frame, b->frame) : compare_u64(a->count, b->count);
}

static bool is_shown(const shown_counts *shown, uint64_t frame, uint64_t count)
{
    const struct shown_count least = {frame, count - count / EQUAL_WITHIN};
    size_t low = 0, high = shown->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_shown(&shown->items[middle], &least) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < shown->count && shown->items[low].frame == frame &&
           shown->items[low].count <= add_saturating(count, count / EQUAL_WITHIN);
}

/* Its count stands for the function's calls, and it may have no statement that GCC counts. */
static bool is_declaration(const struct known_line *line)
{
    return line->number == line->frame->declaration_line;
}

/* Only a line of the same function can show the whole count, since GCC may read the profile before it inlines. */
static void list_lines(const struct counter *counter, gcc_lines *lines)
{
    AUTO_VECTOR shown_counts shown = {0};
    VECTOR_EACH(line, &counter->lines)
        if (!line->has_lesser && !is_declaration(line))
            VECTOR_PUSH(&shown, (struct shown_count){line->frame_key, line->whole});
    VECTOR_SORT(&shown, compare_shown);
    VECTOR_EACH(line, &counter->lines) {
        bool takes_lesser =
            line->has_lesser && !is_declaration(line) && is_shown(&shown, line->frame_key, usual_count(line));
        VECTOR_PUSH(lines, (struct gcc_line){line->frame, (uint32_t)line->number,
                                             takes_lesser ? line->lesser : line->whole, line->whole});
    }
}

void gcc_count_statements(const struct flow_graph *graph, gcc_lines *lines)
{
    if (!graph->source->statements.count || !graph->blocks.count)
        return;
    struct counter counter = {.graph = graph};
    block_walk_init(&counter.walk, graph);
    count_statements(&counter);
    find_lesser_parts(&counter);
    list_lines(&counter, lines);
    block_walk_deinit(&counter.walk);
    MAP_DEINIT(&counter.statements);
    MAP_DEINIT(&counter.lines);
    VECTOR_DEINIT(&counter.pieces);
}
