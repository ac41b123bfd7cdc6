/*
 * An interpreter for a small language with functions, arrays, integers and reals; workload.txt shows all of it.
 * It compiles a script to bytecode, and runs the script's main() on a stack machine.
 */
#include <ctype.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_SOURCE = 1 << 16,
    MOST_CODE = 1 << 14,
    MOST_NAMES = 64,
    MOST_CALLS = 1000,
    MOST_STACK = 1 << 16,
    MOST_ITEMS = 1 << 26,
    TOKEN_SIZE = 32,
};

enum type {
    INTEGER,
    REAL,
    ARRAY
};

struct value {
    enum type type;
    union {
        int64_t integer;
        double real;
        struct array *array;
    };
};

struct array {
    struct array *older; /* arrays live until the script ends */
    int64_t size;
    struct value items[];
};

enum opcode {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER,
    LESS,
    GREATER,
    EQUAL,
    CONSTANT,
    LOAD,
    STORE,
    NEW_ARRAY,
    LOAD_ITEM,
    STORE_ITEM,
    JUMP,
    JUMP_UNLESS,
    CALL,
    RETURN,
    PRINT,
};

struct instruction {
    enum opcode opcode;
    int operand, line;
};

struct names {
    char text[MOST_NAMES][TOKEN_SIZE];
    int count;
};

struct program {
    struct instruction code[MOST_CODE];
    struct value constants[MOST_CODE]; /* at the index of the instruction that pushes each */
    int size;
    struct names function_names;
    struct function {
        int entry, parameters, locals;
    } functions[MOST_NAMES];
};

static _Noreturn void fail(int line, const char *problem, const char *detail)
{
    fprintf(stderr, "line %d: %s%s\n", line, problem, detail);
    exit(1);
}

/* The compiler. */

struct parser {
    const char *rest;
    char token[TOKEN_SIZE];
    int line;
    struct names locals;
    struct program *program;
};

static void advance(struct parser *parser)
{
    const char *start = parser->rest;
    while (isspace((unsigned char)*start) || *start == '#') {
        parser->line += *start == '\n';
        start += *start == '#' ? strcspn(start, "\n") : 1;
    }
    size_t length = 0;
    while (isalnum((unsigned char)start[length]) || start[length] == '_' || start[length] == '.')
        length++;
    if (!length && *start)
        length = strncmp(start, "==", 2) == 0 ? 2 : 1;
    if (length >= TOKEN_SIZE)
        fail(parser->line, "a word is too long", "");
    memcpy(parser->token, start, length);
    parser->token[length] = '\0';
    parser->rest = start + length;
}

static bool accept(struct parser *parser, const char *token)
{
    if (strcmp(parser->token, token) != 0)
        return false;
    advance(parser);
    return true;
}

static void expect(struct parser *parser, const char *token)
{
    if (!accept(parser, token))
        fail(parser->line, "expected ", token);
}

static int find_name(const struct names *names, const char *name)
{
    for (int i = 0; i < names->count; i++)
        if (strcmp(names->text[i], name) == 0)
            return i;
    return -1;
}

/* Consumes a name and returns its number, adding it if it is new. */
static int parse_name(struct parser *parser, struct names *names)
{
    if (!isalpha((unsigned char)*parser->token))
        fail(parser->line, "expected a name", "");
    int number = find_name(names, parser->token);
    if (number < 0) {
        if (names->count == MOST_NAMES)
            fail(parser->line, "too many names", "");
        number = names->count++;
        memcpy(names->text[number], parser->token, TOKEN_SIZE);
    }
    advance(parser);
    return number;
}

static int emit(struct parser *parser, enum opcode opcode, int operand)
{
    struct program *program = parser->program;
    if (program->size == MOST_CODE)
        fail(parser->line, "the script is too long", "");
    program->code[program->size] = (struct instruction){opcode, operand, parser->line};
    return program->size++;
}

static void emit_constant(struct parser *parser, struct value value)
{
    parser->program->constants[emit(parser, CONSTANT, parser->program->size)] = value;
}

static void parse_expression(struct parser *parser, int least_precedence);

static void parse_call(struct parser *parser)
{
    int function = parse_name(parser, &parser->program->function_names);
    expect(parser, "(");
    for (int i = 0; i < parser->program->functions[function].parameters; i++) {
        if (i)
            expect(parser, ",");
        parse_expression(parser, 0);
    }
    expect(parser, ")");
    emit(parser, CALL, function);
}

static void parse_operand(struct parser *parser)
{
    if (isdigit((unsigned char)*parser->token)) {
        if (strchr(parser->token, '.'))
            emit_constant(parser, (struct value){.type = REAL, .real = strtod(parser->token, NULL)});
        else
            emit_constant(parser, (struct value){.type = INTEGER, .integer = strtoll(parser->token, NULL, 10)});
        advance(parser);
    } else if (accept(parser, "(")) {
        parse_expression(parser, 0);
        expect(parser, ")");
    } else if (accept(parser, "array")) {
        parse_operand(parser);
        emit(parser, NEW_ARRAY, 0);
    } else if (find_name(&parser->program->function_names, parser->token) >= 0) {
        parse_call(parser);
    } else if (find_name(&parser->locals, parser->token) >= 0) {
        emit(parser, LOAD, parse_name(parser, &parser->locals));
    } else {
        fail(parser->line, "expected a value, not ", parser->token);
    }
    while (accept(parser, "[")) {
        parse_expression(parser, 0);
        expect(parser, "]");
        emit(parser, LOAD_ITEM, 0);
    }
}

static const struct {
    const char *token;
    int precedence;
} operators[] = {
    [ADD] = {"+", 1},       [SUBTRACT] = {"-", 1}, [MULTIPLY] = {"*", 2}, [DIVIDE] = {"/", 2},
    [REMAINDER] = {"%", 2}, [LESS] = {"<", 0},     [GREATER] = {">", 0},  [EQUAL] = {"==", 0},
};

static void parse_expression(struct parser *parser, int least_precedence)
{
    parse_operand(parser);
    for (enum opcode opcode = ADD; opcode <= EQUAL;) {
        if (operators[opcode].precedence >= least_precedence && accept(parser, operators[opcode].token)) {
            parse_expression(parser, operators[opcode].precedence + 1);
            emit(parser, opcode, 0);
            opcode = ADD;
        } else {
            opcode++;
        }
    }
}

static void parse_assignment(struct parser *parser)
{
    int local = parse_name(parser, &parser->locals);
    bool is_item = accept(parser, "[");
    if (is_item) {
        emit(parser, LOAD, local);
        parse_expression(parser, 0);
        expect(parser, "]");
    }
    expect(parser, "=");
    parse_expression(parser, 0);
    emit(parser, is_item ? STORE_ITEM : STORE, local);
}

static void parse_block(struct parser *parser)
{
    expect(parser, "{");
    while (!accept(parser, "}")) {
        bool is_loop = accept(parser, "while");
        if (is_loop || accept(parser, "if")) {
            int start = parser->program->size;
            parse_expression(parser, 0);
            int skip = emit(parser, JUMP_UNLESS, 0);
            parse_block(parser);
            if (is_loop)
                emit(parser, JUMP, start);
            parser->program->code[skip].operand = parser->program->size;
            continue;
        }
        bool is_return = accept(parser, "return");
        if (is_return || accept(parser, "print")) {
            parse_expression(parser, 0);
            emit(parser, is_return ? RETURN : PRINT, 0);
        } else {
            parse_assignment(parser);
        }
        expect(parser, ";");
    }
}

static void parse_function(struct parser *parser)
{
    expect(parser, "def");
    struct function *function = &parser->program->functions[parse_name(parser, &parser->program->function_names)];
    parser->locals.count = 0;
    expect(parser, "(");
    while (!accept(parser, ")")) {
        if (parser->locals.count)
            expect(parser, ",");
        parse_name(parser, &parser->locals);
    }
    *function = (struct function){.entry = parser->program->size, .parameters = parser->locals.count};
    parse_block(parser);
    emit_constant(parser, (struct value){.type = INTEGER});
    emit(parser, RETURN, 0);
    function->locals = parser->locals.count;
}

/* The machine. */

struct machine {
    struct value stack[MOST_STACK];
    struct frame {
        const struct instruction *resume;
        struct value *locals;
    } frames[MOST_CALLS];
    struct array *arrays;
};

static struct value integer_operation(enum opcode opcode, int64_t a, int64_t b, int line)
{
    int64_t result = 0;
    bool failed = false;
    switch (opcode) {
    case ADD:
        failed = __builtin_add_overflow(a, b, &result);
        break;
    case SUBTRACT:
        failed = __builtin_sub_overflow(a, b, &result);
        break;
    case MULTIPLY:
        failed = __builtin_mul_overflow(a, b, &result);
        break;
    case DIVIDE:
    case REMAINDER:
        failed = b == 0 || (a == INT64_MIN && b == -1);
        if (!failed)
            result = opcode == DIVIDE ? a / b : a % b;
        break;
    case LESS:
        result = a < b;
        break;
    case GREATER:
        result = a > b;
        break;
    default:
        result = a == b;
    }
    if (failed)
        fail(line, "no integer can hold the result of ", operators[opcode].token);
    return (struct value){.type = INTEGER, .integer = result};
}

static struct value real_operation(enum opcode opcode, double a, double b, int line)
{
    switch (opcode) {
    case ADD:
        return (struct value){.type = REAL, .real = a + b};
    case SUBTRACT:
        return (struct value){.type = REAL, .real = a - b};
    case MULTIPLY:
        return (struct value){.type = REAL, .real = a * b};
    case DIVIDE:
        return (struct value){.type = REAL, .real = a / b};
    case LESS:
        return (struct value){.type = INTEGER, .integer = a < b};
    case GREATER:
        return (struct value){.type = INTEGER, .integer = a > b};
    case EQUAL:
        return (struct value){.type = INTEGER, .integer = a == b};
    default:
        fail(line, "reals have no ", operators[opcode].token);
    }
}

static double as_real(struct value value, int line)
{
    if (value.type == ARRAY)
        fail(line, "expected a number", "");
    return value.type == REAL ? value.real : (double)value.integer;
}

static int64_t as_integer(struct value value, int line)
{
    if (value.type != INTEGER)
        fail(line, "expected an integer", "");
    return value.integer;
}

static struct value array_create(struct machine *machine, int64_t size, int line)
{
    struct array *array = NULL;
    if (size >= 0 && size <= MOST_ITEMS)
        array = calloc(1, sizeof *array + (size_t)size * sizeof *array->items);
    if (!array)
        fail(line, "cannot make an array of that size", "");
    array->older = machine->arrays;
    array->size = size;
    machine->arrays = array;
    return (struct value){.type = ARRAY, .array = array};
}

static struct value *item_of(struct value array, struct value index, int line)
{
    int64_t position = as_integer(index, line);
    if (array.type != ARRAY || position < 0 || position >= array.array->size)
        fail(line, "there is no such item", "");
    return &array.array->items[position];
}

/* Replaces the two values below `top` by the result, and returns the new top. */
static struct value *operate(enum opcode opcode, struct value *top, int line)
{
    struct value *a = top - 2, *b = top - 1;
    if (a->type == INTEGER && b->type == INTEGER)
        *a = integer_operation(opcode, a->integer, b->integer, line);
    else
        *a = real_operation(opcode, as_real(*a, line), as_real(*b, line), line);
    return b;
}

static void print_value(struct value value, int line)
{
    if (value.type == INTEGER)
        printf("%" PRId64 "\n", value.integer);
    else
        printf("%g\n", as_real(value, line));
}

static void execute(struct machine *machine, const struct program *program, const struct function *start)
{
    const struct instruction *next = &program->code[start->entry];
    struct value *locals = machine->stack, *top = locals + start->locals;
    struct frame *frame = machine->frames;
    for (;;) {
        const struct instruction *now = next++;
        switch (now->opcode) {
        case ADD:
            top = operate(ADD, top, now->line);
            break;
        case SUBTRACT:
            top = operate(SUBTRACT, top, now->line);
            break;
        case MULTIPLY:
            top = operate(MULTIPLY, top, now->line);
            break;
        case DIVIDE:
            top = operate(DIVIDE, top, now->line);
            break;
        case REMAINDER:
            top = operate(REMAINDER, top, now->line);
            break;
        case LESS:
            top = operate(LESS, top, now->line);
            break;
        case GREATER:
            top = operate(GREATER, top, now->line);
            break;
        case EQUAL:
            top = operate(EQUAL, top, now->line);
            break;
        case CONSTANT:
            *top++ = program->constants[now->operand];
            break;
        case LOAD:
            *top++ = locals[now->operand];
            break;
        case STORE:
            locals[now->operand] = *--top;
            break;
        case NEW_ARRAY:
            top[-1] = array_create(machine, as_integer(top[-1], now->line), now->line);
            break;
        case LOAD_ITEM:
            top--;
            top[-1] = *item_of(top[-1], top[0], now->line);
            break;
        case STORE_ITEM:
            top -= 3;
            *item_of(top[0], top[1], now->line) = top[2];
            break;
        case JUMP:
            next = &program->code[now->operand];
            break;
        case JUMP_UNLESS:
            if (!as_integer(*--top, now->line))
                next = &program->code[now->operand];
            break;
        case CALL: {
            const struct function *callee = &program->functions[now->operand];
            /* A function cannot push more values than there are instructions. */
            if (frame == machine->frames + MOST_CALLS || top - machine->stack > MOST_STACK - MOST_CODE - MOST_NAMES)
                fail(now->line, "calls are nested too deeply", "");
            *frame++ = (struct frame){next, locals};
            locals = top - callee->parameters;
            while (top < locals + callee->locals)
                *top++ = (struct value){.type = INTEGER};
            next = &program->code[callee->entry];
            break;
        }
        case RETURN:
            if (frame == machine->frames)
                return;
            *locals = top[-1];
            top = locals + 1;
            frame--;
            next = frame->resume;
            locals = frame->locals;
            break;
        case PRINT:
            print_value(*--top, now->line);
            break;
        }
    }
}

int main(int argc, char **argv)
{
    static char source[MOST_SOURCE];
    static struct program program;
    static struct machine machine;
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file) {
        fprintf(stderr, "usage: %s SCRIPT, which must be a readable file\n", argv[0]);
        return 2;
    }
    size_t size = fread(source, 1, sizeof source, file);
    fclose(file);
    if (size == sizeof source)
        fail(1, "the script is too long", "");

    struct parser parser = {.rest = source, .line = 1, .program = &program};
    for (advance(&parser); *parser.token;)
        parse_function(&parser);
    int start = find_name(&program.function_names, "main");
    if (start < 0)
        fail(parser.line, "there is no function called main", "");
    execute(&machine, &program, &program.functions[start]);

    for (struct array *array = machine.arrays, *older; array; array = older) {
        older = array->older;
        free(array);
    }
    return 0;
}
