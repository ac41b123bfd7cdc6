#include "binary/unwind/frame_shape.h"

enum {
    WORD = sizeof(uint64_t),
    CALL_ALIGNMENT = 16,
    MOST_STEPS = 600,
    MOST_BRANCHES = 96,
    LARGEST_FRAME = 1 << 20,
};

/* Places on the stack count from the stack pointer at the start. */
struct path {
    uint64_t address;
    int64_t top;         /* the stack pointer */
    int64_t untouched;   /* the path has pushed nothing from here up */
    int64_t frame;       /* where the frame pointer's value came from, as in frame_shape.saved_frame */
    int64_t saved_at;    /* where the path stored its first value */
    int64_t top_at_call; /* which is aligned */
    bool has_saved, has_called;
};

struct search {
    struct memory_reader code;
    uint64_t start;
    enum frame_moment moment;
    size_t steps, count;
    struct path paths[MOST_BRANCHES]; /* one for each target of a branch, in the order found */
    bool is_cut_short;
    struct frame_shape tail_call;
};

static void branch_to(struct search *search, struct path path, uint64_t target)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->paths[i].address == target)
            return;
    path.address = target;
    if (search->count < MOST_BRANCHES)
        search->paths[search->count++] = path;
    else
        search->is_cut_short = true;
}

/* A call that never returns lets a path run into other code. The frame that this gives is then out of alignment. */
static struct frame_shape return_address_at(const struct path *path, int64_t place)
{
    int64_t size = place + WORD;
    if (place != path->untouched || size > LARGEST_FRAME ||
        (path->has_called && (size - path->top_at_call) % CALL_ALIGNMENT))
        return (struct frame_shape){0};
    return (struct frame_shape){.kind = FRAME_SIZED, .size = (int32_t)size, .saved_frame = (int32_t)path->frame};
}

/* A frame is being set up, so it is not there yet. */
static struct frame_shape shape_at_prologue(const struct search *search, struct path path)
{
    if (path.address == search->start)
        path.untouched = WORD;
    else if (!path.has_saved || path.saved_at != path.top)
        return (struct frame_shape){0};
    return path.has_called ? (struct frame_shape){0} : return_address_at(&path, path.top + WORD);
}

static void apply(struct path *path, const struct stack_effect *effect)
{
    int64_t slot = path->top + effect->slot;
    if (effect->action == STACK_SAVE_FRAME && path->frame == FRAME_POINTER_KEPT && !path->has_saved) {
        path->has_saved = true;
        path->saved_at = slot;
    } else if (effect->action == STACK_LOAD_FRAME) {
        path->frame = path->has_saved && slot == path->saved_at         ? FRAME_POINTER_KEPT
                      : slot >= path->untouched && slot < LARGEST_FRAME ? slot
                                                                        : FRAME_POINTER_LOST;
    } else if (effect->action == STACK_LOSE_FRAME) {
        path->frame = FRAME_POINTER_LOST;
    }
    path->top -= effect->growth;
    path->untouched = MAX_OF(path->untouched, path->top);
    path->address = effect->next;
}

static struct frame_shape follow(struct search *search, struct path path)
{
    while (search->steps++ < MOST_STEPS) {
        struct stack_effect effect = stack_effect_at(search->code, path.address);
        if (effect.action == STACK_SET_FRAME)
            return shape_at_prologue(search, path);
        /* A bytecode handler uses its caller's frame too, but makes no call. */
        bool owns_frame = effect.action == STACK_LEAVE || (effect.action == STACK_USE_FRAME && path.has_called);
        if (owns_frame && path.frame == FRAME_POINTER_KEPT)
            return (struct frame_shape){.kind = FRAME_POINTER};
        if (effect.kind == INSTRUCTION_RETURN)
            return return_address_at(&path, path.top);
        apply(&path, &effect);
        if (effect.kind == INSTRUCTION_JUMP || effect.kind == INSTRUCTION_CONDITIONAL)
            branch_to(search, path, effect.target);
        if (effect.kind == INSTRUCTION_INDIRECT_JUMP && !path.has_called && !search->tail_call.kind)
            search->tail_call = return_address_at(&path, path.top);
        bool is_call = effect.kind == INSTRUCTION_CALL || effect.kind == INSTRUCTION_INDIRECT_CALL;
        bool is_lost = effect.action == STACK_LEAVE || effect.action == STACK_LOSE ||
                       effect.kind == INSTRUCTION_INVALID || (is_call && search->moment == FRAME_BEFORE_ANY_CALL);
        search->is_cut_short |= is_lost;
        if (is_lost || !instruction_can_fall_through(effect.kind))
            return (struct frame_shape){0};
        if (is_call && !path.has_called) {
            path.has_called = true;
            path.top_at_call = path.top;
        }
    }
    search->is_cut_short = true;
    return (struct frame_shape){0};
}

struct frame_shape frame_shape_trace(struct memory_reader code, uint64_t address, enum frame_moment moment)
{
    struct search search = {.code = code, .start = address, .moment = moment};
    branch_to(&search, (struct path){.frame = FRAME_POINTER_KEPT, .has_called = moment == FRAME_CALLING}, address);
    for (size_t i = 0; i < search.count; i++) {
        struct frame_shape shape = follow(&search, search.paths[i]);
        if (shape.kind != FRAME_UNKNOWN)
            return shape;
    }
    /* Stubs and bytecode handlers have no way out but a jump. Beside any other way, that jump may be a switch. */
    return search.is_cut_short || moment != FRAME_INTERRUPTED ? (struct frame_shape){0} : search.tail_call;
}
