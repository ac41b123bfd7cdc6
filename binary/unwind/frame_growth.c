#include "binary/unwind/frame_growth.h"

#include "base/map.h"

#include <string.h>

enum {
    LARGEST_FUNCTION = 128 << 10
};

struct visit {
    uint64_t address, unused_key;
    int64_t growth;
};

struct survey {
    struct memory_reader code;
    uint64_t start, end;
    MAP(struct visit) visits;
    size_t done; /* how many of them have been followed */
    bool is_variable, saves_frame_pointer, has_switch;
    int64_t growth_at_switch;
};

static void reach(struct survey *survey, uint64_t address, int64_t growth)
{
    if (address < survey->start || address > survey->end)
        return;
    const struct visit *known = MAP_FIND(&survey->visits, address, 0);
    if (known)
        survey->is_variable |= known->growth != growth;
    else
        MAP_PUT(&survey->visits, address, 0)->growth = growth;
}

static void follow_all(struct survey *survey)
{
    while (survey->done < survey->visits.count && !survey->is_variable) {
        struct visit visit = survey->visits.items[survey->done++];
        struct stack_effect effect = stack_effect_at(survey->code, visit.address);
        survey->is_variable |= effect.action == STACK_LOSE;
        survey->saves_frame_pointer |= effect.action == STACK_SAVE_FRAME;
        /* An epilogue, or the next function after a call that never returns. */
        if (effect.action == STACK_LEAVE || effect.action == STACK_LOAD_FRAME || effect.action == STACK_SET_FRAME ||
            effect.kind == INSTRUCTION_INVALID)
            continue;
        if (effect.kind == INSTRUCTION_INDIRECT_JUMP && !survey->has_switch) {
            survey->has_switch = true;
            survey->growth_at_switch = visit.growth;
        }
        if (effect.kind == INSTRUCTION_JUMP || effect.kind == INSTRUCTION_CONDITIONAL)
            reach(survey, effect.target, visit.growth);
        if (instruction_can_fall_through(effect.kind))
            reach(survey, effect.next, visit.growth + effect.growth);
    }
}

/* The cases of a switch are the blocks that nothing else leads to. */
static void follow_cases(struct survey *survey, uint64_t goal)
{
    bool starts_block = false;
    for (uint64_t address = survey->start; address <= goal;) {
        struct stack_effect effect = stack_effect_at(survey->code, address);
        if (effect.kind == INSTRUCTION_INVALID || effect.action == STACK_SET_FRAME)
            return;
        if (effect.kind != INSTRUCTION_PADDING) {
            if (starts_block && !MAP_FIND(&survey->visits, address, 0)) {
                reach(survey, address, survey->growth_at_switch);
                follow_all(survey);
            }
            starts_block = !instruction_can_fall_through(effect.kind);
        }
        address = effect.next;
    }
}

struct frame_growth frame_growth_between(struct memory_reader code, uint64_t start, uint64_t goal, uint64_t end)
{
    struct survey survey = {.code = code, .start = start, .end = end};
    reach(&survey, start, 0);
    follow_all(&survey);
    if (survey.has_switch)
        follow_cases(&survey, goal);
    const struct visit *visit = survey.is_variable ? NULL : MAP_FIND(&survey.visits, goal, 0);
    struct frame_growth growth = {visit != NULL, survey.saves_frame_pointer, visit ? visit->growth : 0};
    MAP_DEINIT(&survey.visits);
    return growth;
}

static bool has_base(struct unwind_table *table, uint64_t offset, uint8_t number)
{
    struct unwind_rule rule = unwind_table_find(table, &unwind_x86_64, offset);
    return rule.kind == UNWIND_CALL && !rule.formulas->operation_count && rule.formulas->base == number;
}

struct frame_growth frame_growth_since_prologue(struct memory_reader code, struct unwind_table *table, uint64_t bias,
                                                uint64_t address)
{
    static const uint8_t set_frame[] = {0x48, 0x89, 0xe5}; /* mov %rsp,%rbp */
    uint8_t bytes[sizeof set_frame];
    for (uint64_t body = address; address - body < LARGEST_FUNCTION &&
                                  code.read(code.context, body - sizeof bytes, bytes, sizeof bytes) == sizeof bytes;
         body--)
        if (memcmp(bytes, set_frame, sizeof bytes) == 0 &&
            has_base(table, body - sizeof bytes + bias, unwind_x86_64.stack_pointer) &&
            has_base(table, body + bias, unwind_x86_64.frame_pointer))
            return frame_growth_between(code, body, address, body + LARGEST_FUNCTION);
    return (struct frame_growth){0};
}
