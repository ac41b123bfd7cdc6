#include "profile/edits/source_tokens.h"

#include "base/text.h"
#include "binary/dwarf/source_map.h"

#include <string.h>

enum {
    MOST_RAW_DELIMITER = 16
};

/* The names of a declaration, by their numbers. */
struct head {
    size_t first, end;
};

struct lexer {
    struct source_tokens *tokens;
    char closer[MOST_RAW_DELIMITER + 3]; /* of the comment or raw string that is open, or "" */
    bool is_for_gcc, is_in_directive;
    size_t scope_line;      /* + 1, if the last token was the :: of a scope */
    size_t depth;           /* of parentheses, within the statement */
    struct token_name word; /* the last token, if `has_word` */
    bool has_word;
    size_t head_start;          /* the first name of this statement */
    VECTOR(struct head) bodies; /* that are open */
    struct head closed;         /* by the last token */
};

/* Until its body ends, this tells a name that may be a definition's from one within parentheses. */
static const size_t OUTERMOST = SIZE_MAX;

static void add_name(struct lexer *lexer)
{
    struct token_name name = lexer->word;
    name.body_end = lexer->depth ? 0 : OUTERMOST;
    VECTOR_PUSH(&lexer->tokens->names, name);
    lexer->tokens->lines.items[name.line].names |= word_hash_bit((uint32_t)name.hash);
}

static void close_body(struct lexer *lexer, size_t end)
{
    lexer->closed = lexer->bodies.items[--lexer->bodies.count];
    for (size_t i = lexer->closed.first; i < lexer->closed.end; i++)
        if (lexer->tokens->names.items[i].body_end)
            lexer->tokens->names.items[i].body_end = end;
}

static void follow_brackets(struct lexer *lexer, char letter, size_t line)
{
    size_t names = lexer->tokens->names.count;
    /* Those braces were an initializer's, as in `Pair() : a{1}, b{2} {`. */
    if (lexer->closed.first < lexer->closed.end && (letter == ',' || letter == '{'))
        lexer->head_start = lexer->closed.first;
    lexer->closed = (struct head){0};
    lexer->depth += letter == '(';
    lexer->depth -= lexer->depth && letter == ')';
    if (letter == '{')
        VECTOR_PUSH(&lexer->bodies, (struct head){lexer->head_start, names});
    if (letter == '}' && lexer->bodies.count)
        close_body(lexer, line + 1);
    if (strchr(";{}", letter)) {
        lexer->depth = 0;
        lexer->head_start = names;
    }
}

static bool is_word(const char *token, size_t length, const char *word)
{
    return *token == *word && length == strlen(word) && text_starts_with(token, word);
}

static bool opens_block(const char *token, size_t length)
{
    static const char *const keywords[] = {"if", "for", "while", "switch", "catch", "constexpr", "template"};
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (is_word(token, length, keywords[i]))
            return true;
    return false;
}

static void take_token(struct lexer *lexer, const char *token, size_t length, size_t column)
{
    size_t line = lexer->tokens->lines.count - 1;
    lexer->tokens->lines.items[line].starts |= source_column_bit((uint32_t)column);
    if (!strchr(",;)]:", *token) && !isdigit((unsigned char)*token))
        lexer->tokens->lines.items[line].usual |= source_column_bit((uint32_t)column);
    if (lexer->has_word && (*token == '(' || *token == '<'))
        add_name(lexer);
    lexer->has_word = is_in_word(*token) && !opens_block(token, length);
    lexer->word = (struct token_name){.hash = word_hash(token, length),
                                      .line = lexer->is_for_gcc && lexer->scope_line ? lexer->scope_line - 1 : line};
    if (*token != '~')
        lexer->scope_line = length == 2 && *token == ':' ? line + 1 : 0;
    if (is_word(token, length, "operator")) {
        add_name(lexer);
        lexer->has_word = false;
    }
    follow_brackets(lexer, *token, line);
}

/* A quote that the line does not close is a token of its own. */
static size_t quoted_length(const char *token)
{
    for (const char *at = token + 1; *at; at += *at == '\\' && at[1] ? 2 : 1)
        if (*at == *token)
            return (size_t)(at - token) + 1;
    return 1;
}

static size_t token_length(const char *token)
{
    static const char *const operators[] = {"<<=", ">>=", "->", "++", "--", "<<", ">>", "&&", "||", "::"};
    size_t length = 0;
    while (is_in_word(token[length]) || (isdigit((unsigned char)*token) && token[length] == '\''))
        length++;
    if (length)
        return length;
    if (*token == '"' || *token == '\'')
        return quoted_length(token);
    for (size_t i = 0; i < COUNT_OF(operators); i++)
        if (*token == *operators[i] && text_starts_with(token, operators[i]))
            return strlen(operators[i]);
    return token[1] == '=' && strchr("+-*/%&|^<>=!", *token) ? 2 : 1;
}

/* `rest` follows a word. */
static void open_raw_string(struct lexer *lexer, const char *rest)
{
    size_t length = rest[-1] == 'R' && *rest == '"' ? strcspn(rest + 1, "( \"") : SIZE_MAX;
    if (length > MOST_RAW_DELIMITER || rest[length + 1] != '(')
        return;
    lexer->closer[0] = ')';
    memcpy(lexer->closer + 1, rest + 1, length);
    memcpy(lexer->closer + 1 + length, "\"", 2);
}

static void read_line(struct lexer *lexer, const char *line)
{
    VECTOR_PUSH(&lexer->tokens->lines, (struct token_line){0});
    const char *first = line + strspn(line, " \t");
    /* A pragma may make code, as those of OpenMP do. */
    lexer->is_in_directive |= !*lexer->closer && *first == '#' && !strstr(first, "pragma");
    for (const char *at = first; *at;) {
        if (*lexer->closer) {
            at = strstr(at, lexer->closer);
            if (!at)
                return;
            at += strlen(lexer->closer);
            *lexer->closer = 0;
        } else if (at[0] == '/' && at[1] == '/') {
            break;
        } else if (at[0] == '/' && at[1] == '*') {
            memcpy(lexer->closer, "*/", sizeof "*/");
            at += 2;
        } else if ((unsigned char)*at <= ' ') {
            at++;
        } else {
            size_t length = token_length(at);
            if (!lexer->is_in_directive)
                take_token(lexer, at, length, (size_t)(at - line) + 1);
            at += length;
            open_raw_string(lexer, at);
        }
    }
    lexer->is_in_directive &= text_ends_with(line, "\\");
}

static int compare_names(const void *left, const void *right)
{
    const struct token_name *a = left, *b = right;
    ORDER_BY(a->hash, b->hash);
    ORDER_BY(a->line, b->line);
    return compare_u64(b->body_end, a->body_end);
}

void source_tokens_read(struct source_tokens *tokens, const struct source_text *text, bool is_for_gcc)
{
    struct lexer lexer = {.tokens = tokens, .is_for_gcc = is_for_gcc};
    VECTOR_EACH(line, &text->lines)
        read_line(&lexer, *line);
    /* The branches of a conditional may each open a brace. */
    while (lexer.bodies.count)
        close_body(&lexer, text->lines.count);
    VECTOR_DEINIT(&lexer.bodies);
    VECTOR_EACH(name, &tokens->names) {
        name->body_end = name->body_end == OUTERMOST ? 0 : name->body_end;
        struct token_line *line = &tokens->lines.items[name->line];
        line->body_end = MAX_OF(line->body_end, name->body_end);
    }
    VECTOR_SORT(&tokens->names, compare_names);
}

const struct token_name *source_tokens_find(const struct source_tokens *tokens, const char *word, size_t *count)
{
    uint32_t hash = line_hash(word);
    size_t first = hash ? VECTOR_COUNT_UP_TO(&tokens->names, hash - 1) : 0;
    *count = VECTOR_COUNT_UP_TO(&tokens->names, hash) - first;
    return *count ? &tokens->names.items[first] : NULL;
}

void source_tokens_deinit(struct source_tokens *tokens)
{
    VECTOR_DEINIT(&tokens->lines);
    VECTOR_DEINIT(&tokens->names);
}
