/* Calling contexts as a tree. Siblings are in LLVM's order, because the pre-inliner's result depends on it. */
#pragma once

#include "profile/profile.h"

/* The profile of one context. It moves between nodes as contexts lose their outer frames. */
struct context_samples {
    struct function_profile *function;
    struct trie_node *node;
    bool is_inlined, is_merged;
};

struct trie_function {
    const char *name;
    uint64_t guid;
    size_t number;                             /* its place in the trie's `functions` */
    VECTOR(struct context_samples *) contexts; /* shallow ones first */
};

struct trie_node {
    uint64_t key;
    struct trie_function *function; /* NULL at the root */
    struct location at;             /* of the call, in the parent */
    struct trie_node *parent;
    VECTOR(struct trie_node *) children; /* sorted by key */
    struct context_samples *samples;     /* or NULL */
    bool has_size;                       /* these two serve context_sizes.h */
    uint64_t size;
};

/* All zeros is empty. It must not be copied once it has nodes. */
struct context_trie {
    struct trie_node root;
    VECTOR(struct trie_function *) functions;
    VECTOR(struct trie_node *) nodes; /* all but the root, removed ones too */
    struct interner names;
    struct arena arena;
};

/* Borrows the profile's functions, and changes them. Contexts too deep for a file lose their outer frames. */
void context_trie_build(struct context_trie *trie, struct profile *flat);
void context_trie_deinit(struct context_trie *trie);

/* These two find or add. */
struct trie_function *context_trie_function(struct context_trie *trie, const char *name);
struct trie_node *context_trie_child(struct context_trie *trie, struct trie_node *parent, struct location at,
                                     struct trie_function *function);
/* NULL if there is none. */
struct trie_node *trie_node_find(const struct trie_node *parent, struct location at,
                                 const struct trie_function *function);
/* How often the parent calls a node. Both must have samples. */
uint64_t trie_node_calls(const struct trie_node *node);
/* Moves the function's contexts that are not inlined, with their callees, to the root. Returns that node, or NULL. */
struct trie_node *context_trie_promote(struct context_trie *trie, struct profile *flat,
                                       const struct trie_function *function);
