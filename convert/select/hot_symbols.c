#include "convert/select/hot_symbols.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/select/ranking.h"

#include <string.h>

enum {
    MOST_NAMED = 3
};

struct symbol_sum {
    uint64_t symbol, unused_key, amount;
};
typedef MAP(struct symbol_sum) symbol_sums;

static void add_at(symbol_sums *sums, const struct binary *binary, uint64_t address, uint64_t amount)
{
    struct symbol_sum *sum = MAP_PUT(sums, (uintptr_t)binary_symbol_at(binary, address), 0);
    sum->amount = add_saturating(sum->amount, amount);
}

static int hotter_first(const void *left, const void *right)
{
    const struct hot_symbol *a = left, *b = right;
    return a->amount != b->amount ? compare_u64(b->amount, a->amount) : strcmp(a->name, b->name);
}

hot_symbols hot_symbols_find(const struct binary *binary, const struct module *module, const struct module *program,
                             const struct counts *counts, const struct scale *scale)
{
    CLEANUP(code_counts_deinit) struct code_counts code = {0};
    code_counts_add(&code, binary, module, program, counts, scale);
    AUTO_MAP symbol_sums sums = {0};
    VECTOR_EACH(range, &code.ranges)
        add_at(&sums, binary, range->first, range->count);
    VECTOR_EACH(range, &code.surplus)
        add_at(&sums, binary, range->first, range->count);
    VECTOR_EACH(tick, &code.untraced)
        add_at(&sums, binary, tick->place, tick->count);
    VECTOR_EACH(address, &code.addresses)
        add_at(&sums, binary, address->place, address->count);

    hot_symbols symbols = {0};
    const char *file = path_base_name(module_name(module));
    VECTOR_EACH(sum, &sums) {
        const struct symbol *symbol = (const struct symbol *)sum->symbol;
        char *name = symbol ? string_format("%s in %s", symbol->name, file) : string_copy(file);
        VECTOR_PUSH(&symbols, (struct hot_symbol){name, sum->amount});
    }
    VECTOR_SORT(&symbols, hotter_first);
    return symbols;
}

struct error *hot_symbols_detail(struct error *error, const hot_symbols *symbols, const struct counts *counts,
                                 const struct scale *scale)
{
    uint64_t total = 0;
    VECTOR_EACH(tally, &counts->tallies)
        total = add_saturating(total, scale_amount(scale, *tally));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (size_t i = 0; i < MIN_OF(symbols->count, MOST_NAMED); i++)
        buffer_format(&text, "%s%s (%s)", i ? ", " : "", symbols->items[i].name,
                      text_of_share(share_of(symbols->items[i].amount, total)).text);
    return text.count ? error_detail(error, "hottest: %s", buffer_as_string(&text)) : error;
}

void hot_symbols_deinit(hot_symbols *symbols)
{
    VECTOR_EACH(symbol, symbols)
        free(symbol->name);
    VECTOR_DEINIT(symbols);
}
