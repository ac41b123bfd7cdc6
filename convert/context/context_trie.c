#include "convert/context/context_trie.h"

#include "base/md5.h"

#include <string.h>

struct trie_function *context_trie_function(struct context_trie *trie, const char *name)
{
    size_t length = strlen(name), number = interner_add(&trie->names, name, length);
    if (number == trie->functions.count) {
        struct trie_function *function = ARENA_NEW(&trie->arena, struct trie_function);
        *function = (struct trie_function){
            .name = trie->names.entries.items[number].bytes, .guid = md5_low_64(name, length), .number = number};
        VECTOR_PUSH(&trie->functions, function);
    }
    return trie->functions.items[number];
}

static uint64_t key_of(struct location at, const struct trie_function *function)
{
    return function->guid + 33 * ((uint64_t)at.discriminator << 32 | at.offset);
}

static size_t children_up_to(const struct trie_node *parent, uint64_t key)
{
    size_t low = 0;
    for (size_t high = parent->children.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (parent->children.items[middle]->key <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct trie_node *trie_node_find(const struct trie_node *parent, struct location at,
                                 const struct trie_function *function)
{
    uint64_t key = key_of(at, function);
    size_t count = children_up_to(parent, key);
    return count && parent->children.items[count - 1]->key == key ? parent->children.items[count - 1] : NULL;
}

static void attach(struct trie_node *node, struct trie_node *parent, struct location at)
{
    node->parent = parent;
    node->at = at;
    node->key = key_of(at, node->function);
    size_t place = children_up_to(parent, node->key);
    VECTOR_RESERVE(&parent->children, 1);
    struct trie_node **children = parent->children.items;
    memmove(children + place + 1, children + place, (parent->children.count++ - place) * sizeof *children);
    children[place] = node;
}

/* Does nothing the second time. */
static void detach(const struct trie_node *node)
{
    struct trie_node *parent = node->parent, **children = parent->children.items;
    size_t after = children_up_to(parent, node->key);
    if (after && children[after - 1] == node)
        memmove(children + after - 1, children + after, (parent->children.count-- - after) * sizeof *children);
}

struct trie_node *context_trie_child(struct context_trie *trie, struct trie_node *parent, struct location at,
                                     struct trie_function *function)
{
    struct trie_node *child = trie_node_find(parent, at, function);
    if (child)
        return child;
    child = ARENA_NEW(&trie->arena, struct trie_node);
    child->function = function;
    attach(child, parent, at);
    VECTOR_PUSH(&trie->nodes, child);
    return child;
}

/* What one context was in the profiled binary says nothing of another, so of the attributes only the decision moves. */
static void add_samples(struct profile *flat, struct function_profile *to, const struct function_profile *from)
{
    uint32_t attributes = to->attributes | (from->attributes & ATTRIBUTE_SHOULD_BE_INLINED);
    profile_add_function(flat, to, from, 1);
    to->attributes = attributes;
}

/* Neighbouring contexts share most of their callers, so the way down to the last one's is kept. */
struct descent {
    const struct context_frame *callers;
    VECTOR(struct trie_node *) nodes; /* one for each of those */
};

static void add_context(struct context_trie *trie, struct profile *flat, struct function_profile *function,
                        struct descent *last)
{
    size_t count = MIN_OF(function->caller_count, (size_t)PROFILE_MOST_INLINE_DEPTH), shared = 0;
    const struct context_frame *callers = count ? function->callers + function->caller_count - count : NULL;
    while (shared < MIN_OF(count, last->nodes.count) &&
           memcmp(&callers[shared], &last->callers[shared], sizeof *callers) == 0)
        shared++;
    last->callers = callers;
    last->nodes.count = shared;
    struct trie_node *node = shared ? last->nodes.items[shared - 1] : &trie->root;
    for (size_t i = shared; i <= count; i++) {
        struct location at = i ? callers[i - 1].at : (struct location){0};
        node = context_trie_child(trie, node, at,
                                  context_trie_function(trie, i < count ? callers[i].name : function->name));
        if (i < count)
            VECTOR_PUSH(&last->nodes, node);
    }
    if (node->samples) {
        add_samples(flat, node->samples->function, function);
        return;
    }
    node->samples = ARENA_NEW(&trie->arena, struct context_samples);
    *node->samples = (struct context_samples){.function = function, .node = node};
}

void context_trie_build(struct context_trie *trie, struct profile *flat)
{
    struct descent last = {0};
    VECTOR_EACH(function, &flat->functions)
        add_context(trie, flat, *function, &last);
    VECTOR_DEINIT(&last.nodes);
    AUTO_VECTOR VECTOR(const struct trie_node *) queue = {0};
    VECTOR_PUSH(&queue, &trie->root);
    for (size_t i = 0; i < queue.count; i++) {
        const struct trie_node *node = queue.items[i];
        if (node->samples)
            VECTOR_PUSH(&node->function->contexts, node->samples);
        VECTOR_APPEND(&queue, &node->children);
    }
}

void context_trie_deinit(struct context_trie *trie)
{
    VECTOR_EACH(function, &trie->functions)
        VECTOR_DEINIT(&(*function)->contexts);
    VECTOR_EACH(node, &trie->nodes)
        VECTOR_DEINIT(&(*node)->children);
    VECTOR_DEINIT(&trie->root.children);
    VECTOR_DEINIT(&trie->functions);
    VECTOR_DEINIT(&trie->nodes);
    interner_deinit(&trie->names);
    arena_deinit(&trie->arena);
}

static uint64_t estimate_entries(const struct function_profile *function)
{
    if (function->head)
        return function->head;
    uint64_t first = function->lines.count ? function->lines.items[0].count : 0;
    return first ? first : function->total > 0;
}

uint64_t trie_node_calls(const struct trie_node *node)
{
    const struct function_profile *callee = node->samples->function;
    const struct profile_line *line = profile_find_line(node->parent->samples->function, node->at);
    uint64_t calls = estimate_entries(callee);
    for (size_t i = 0; line && i < line->targets.count; i++)
        if (line->targets.items[i].name == callee->name)
            calls = MAX_OF(calls, line->targets.items[i].count);
    return calls;
}

static void move_samples(struct profile *flat, struct trie_node *from, struct trie_node *to)
{
    if (from->samples && to->samples) {
        add_samples(flat, to->samples->function, from->samples->function);
        from->samples->is_merged = true;
    } else if (from->samples) {
        to->samples = from->samples;
        to->samples->node = to;
        from->samples = NULL;
    }
}

static void move_tree(struct profile *flat, struct trie_node *from, struct trie_node *parent, struct location at)
{
    struct trie_node *to = trie_node_find(parent, at, from->function);
    if (to == from)
        return;
    if (!to) {
        detach(from);
        attach(from, parent, at);
        return;
    }
    move_samples(flat, from, to);
    /* In a recursive function the destination holds the source, whose children may thus change meanwhile. */
    for (size_t next = 0; next < from->children.count;) {
        struct trie_node *child = from->children.items[next];
        uint64_t key = child->key;
        move_tree(flat, child, to, child->at);
        next = children_up_to(from, key);
    }
    detach(from);
}

struct trie_node *context_trie_promote(struct context_trie *trie, struct profile *flat,
                                       const struct trie_function *function)
{
    VECTOR_EACH(samples, &function->contexts)
        if (!(*samples)->is_inlined && !(*samples)->is_merged)
            move_tree(flat, (*samples)->node, &trie->root, (struct location){0});
    return trie_node_find(&trie->root, (struct location){0}, function);
}
