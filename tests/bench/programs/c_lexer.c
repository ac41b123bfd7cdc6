/* Splits C source into tokens, and adds up their kinds, places and values. */
#include "driver.h"

#ifndef __clang_analyzer__
#define STB_C_LEXER_IMPLEMENTATION
#endif
#include <stb/stb_c_lexer.h>

static uint64_t work(struct input input)
{
    char storage[1024];
    stb_lexer lexer = {0};
    stb_c_lexer_init(&lexer, input.bytes, input.bytes + input.size, storage, sizeof storage);
    uint64_t sum = 0;
    while (stb_c_lexer_get_token(&lexer)) {
        if (lexer.token == CLEX_parse_error)
            fail("c_lexer", "not a token");
        /* Tokens are short, so mixing each one, or branching on its kind, would take much of the run. */
        sum += (uint64_t)(lexer.token * (lexer.where_lastchar - input.bytes) + lexer.int_number + lexer.string_len);
    }
    return sum;
}
