#include "tests/support/encodings.h"

#include "base/vector.h"
#include "tests/support/testing.h"

#include <string.h>

enum scheme {
    LEGACY,
    VEX,
    EVEX
};

/* Fields hold their plain values, where the encoding inverts some. */
struct form {
    uint8_t scheme, map, prefix, wide, length, opcode, modrm, sib;
    uint8_t extra_prefix, extensions, has_rex, source, mask, zeroing, broadcast;
    uint8_t tail[12];
};

static VECTOR(struct form) forms[ZYDIS_MNEMONIC_MAX_VALUE + 1];
static ZydisDecoder decoder;

static uint8_t *put_legacy_start(uint8_t *at, const struct form *form)
{
    static const uint8_t prefixes[] = {0, 0x66, 0xf3, 0xf2};
    if (form->length)
        *at++ = 0x66;
    if (form->prefix)
        *at++ = prefixes[form->prefix];
    if (form->wide || form->has_rex)
        *at++ = (uint8_t)(0x40 | form->wide << 3 | (form->extensions & 7));
    if (form->map)
        *at++ = 0x0f;
    if (form->map > 1)
        *at++ = form->map == 2 ? 0x38 : 0x3a;
    return at;
}

static void assemble(uint8_t *at, const struct form *form)
{
    if (form->extra_prefix)
        *at++ = form->extra_prefix;
    int first = (~form->extensions & 7) << 5 | form->map;
    int second = form->wide << 7 | (~form->source & 15) << 3 | form->prefix;
    if (form->scheme == LEGACY) {
        at = put_legacy_start(at, form);
    } else if (form->scheme == VEX) {
        *at++ = 0xc4;
        *at++ = (uint8_t)first;
        *at++ = (uint8_t)(second | form->length << 2);
    } else {
        *at++ = 0x62;
        *at++ = (uint8_t)(first | (~form->extensions & 8) << 1);
        *at++ = (uint8_t)(second | 4);
        *at++ = (uint8_t)(form->zeroing << 7 | form->length << 5 | form->broadcast << 4 | (~form->source & 16) >> 1 |
                          form->mask);
    }
    *at++ = form->opcode;
    *at++ = form->modrm;
    *at++ = form->sib;
    memcpy(at, form->tail, sizeof form->tail);
}

static bool decode_form(const struct form *form, ZydisDecodedInstruction *decoded)
{
    uint8_t bytes[32] = {0};
    assemble(bytes, form);
    size_t prefixes = form->scheme == LEGACY ? (size_t)form->length + (form->prefix != 0) + form->wide : 0;
    /* An opcode that is really a prefix or an escape would find the same forms again. */
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, sizeof bytes, decoded)) &&
           decoded->opcode == form->opcode && decoded->opcode_map == form->map && decoded->raw.prefix_count == prefixes;
}

/* Keeps one form for each mnemonic that this opcode has with memory, and one with registers. */
static void walk_modrm(struct form form)
{
    bool rm_selects = form.scheme == LEGACY && (form.map == 1 ? form.opcode < 0x20 : form.opcode >> 3 == 0xd8 >> 3);
    for (int registers = 0; registers < 2; registers++) {
        ZydisMnemonic last = ZYDIS_MNEMONIC_INVALID;
        for (int i = 0; i < 64; i += registers && rm_selects ? 1 : 8) {
            form.modrm = (uint8_t)(registers ? 0xc0 | i | (rm_selects || form.map == 0 || i == 56 ? 0 : 1) : i | 4);
            ZydisDecodedInstruction decoded;
            if (!decode_form(&form, &decoded) || decoded.mnemonic == last)
                continue;
            last = decoded.mnemonic;
            /* A repeat prefix that means nothing is tried as an extra prefix, and not as a form. */
            bool ignored = form.scheme == LEGACY && form.prefix > 1 &&
                           decoded.raw.prefixes[form.length].type == ZYDIS_PREFIX_TYPE_IGNORED;
            if (!ignored)
                VECTOR_PUSH(&forms[last], form);
        }
    }
}

static void walk_opcodes(enum scheme scheme, uint8_t map, uint8_t length)
{
    for (unsigned i = 0; i < 256 * 8; i++) {
        struct form form = {.scheme = scheme, .map = map, .length = length, .sib = 0x3b};
        form.opcode = (uint8_t)i;
        form.prefix = i >> 8 & 3;
        form.wide = i >> 10 & 1;
        /* For legacy forms, `length` adds an operand-size prefix to a repeat prefix. */
        if (scheme == LEGACY && length && form.prefix < 2)
            continue;
        /* Gathers need a mask, and three registers that differ. Some other instructions allow no mask. */
        bool gathers = map == 2 && (form.opcode >> 2 == 0x90 >> 2 || form.opcode >> 2 == 0xa0 >> 2);
        form.mask = scheme == EVEX && gathers;
        form.source = scheme == VEX && gathers ? 6 : 0;
        walk_modrm(form);
    }
}

size_t encoding_form_count(ZydisMnemonic mnemonic)
{
    if (!forms[ZYDIS_MNEMONIC_ADD].count) {
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
        for (uint8_t map = 0; map < 4; map++) {
            for (uint8_t length = 0; length < 3; length++) {
                if (length < 2)
                    walk_opcodes(LEGACY, map, length);
                if (length < 2 && map)
                    walk_opcodes(VEX, map, length);
                if (map)
                    walk_opcodes(EVEX, map, length);
            }
        }
        /* The one mnemonic that only an address-size prefix selects. */
        VECTOR_PUSH(&forms[ZYDIS_MNEMONIC_JECXZ], (struct form){.opcode = 0xe3, .extra_prefix = 0x67});
    }
    return forms[mnemonic].count;
}

static bool one_in(uint64_t *seed, unsigned count)
{
    return random_next(seed) % count == 0;
}

static uint8_t random_immediate_byte(uint64_t *seed)
{
    static const uint8_t edges[] = {0, 0, 1, 2, 7, 8, 15, 16, 31, 32, 63, 64, 0x7f, 0x80, 0xff, 0xff};
    uint64_t bits = random_next(seed);
    return bits & 0x100 ? (uint8_t)bits : edges[bits % COUNT_OF(edges)];
}

/* Each field may stay as it is, since for some instructions it is part of the opcode. */
static void vary(struct form *form, uint64_t *seed)
{
    static const uint8_t extra_prefixes[] = {0x67, 0x64, 0xf0, 0x3e, 0xf3, 0x66};
    uint8_t reg = form->modrm >> 3 & 7, rm = form->modrm & 7, mod = form->modrm >> 6;
    reg = one_in(seed, 4) ? reg : random_next(seed) & 7;
    rm = one_in(seed, 4) ? rm : one_in(seed, 6) ? reg : random_next(seed) & 7;
    mod = mod == 3 ? mod : (uint8_t)(random_next(seed) % 3);
    form->modrm = (uint8_t)(mod << 6 | reg << 3 | rm);
    form->sib = random_immediate_byte(seed);
    form->has_rex = one_in(seed, 2);
    form->extensions = one_in(seed, 2) ? 0 : random_next(seed) & 15;
    if (!one_in(seed, 4))
        form->source = one_in(seed, 3) ? (one_in(seed, 2) ? reg : rm) : random_next(seed) & 31;
    form->mask = one_in(seed, 2) ? 0 : random_next(seed) & 7;
    form->zeroing = form->mask && one_in(seed, 2);
    form->broadcast = one_in(seed, mod == 3 ? 12 : 3);
    if (one_in(seed, 6))
        form->extra_prefix = extra_prefixes[random_next(seed) % COUNT_OF(extra_prefixes)];
    for (size_t i = 0; i < sizeof form->tail; i++)
        form->tail[i] = random_immediate_byte(seed);
}

bool encoding_decode(struct encoding *encoding)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, encoding->bytes, sizeof encoding->bytes, &encoding->decoded,
                                               encoding->operands));
}

void encoding_random(struct encoding *encoding, ZydisMnemonic mnemonic, size_t form, uint64_t *seed)
{
    /* The last try is the form as it was found. */
    for (int tries = 40; tries >= 0; tries--) {
        struct form varied = forms[mnemonic].items[form];
        if (tries)
            vary(&varied, seed);
        assemble(encoding->bytes, &varied);
        if (encoding_decode(encoding) && encoding->decoded.mnemonic == mnemonic)
            return;
    }
}
