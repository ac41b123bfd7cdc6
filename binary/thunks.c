#include "binary/thunks.h"

#include "base/cursor.h"

#include <elf.h>
#include <string.h>

enum {
    X86_CALL = 0xe8,
    X86_JUMP = 0xe9,
    X86_SHORT_JUMP = 0xeb,
    X86_RETURN = 0xc3,
    X86_PAUSE = 0x90f3,
    MOST_THUNK_BYTES = 9,
};

static struct cursor code_at(const struct binary *binary, uint64_t address)
{
    struct byte_span bytes = binary_code_at(binary, address);
    return cursor_over(bytes.bytes, bytes.size);
}

uint64_t stub_skip_landing_pad(const struct binary *binary, uint64_t address)
{
    struct cursor code = code_at(binary, address);
    uint32_t word = cursor_u32(&code);
    bool is_pad =
        binary_machine(binary) == EM_AARCH64 ? (word & 0xffffff3f) == 0xd503241f : (word & 0xfeffffff) == 0xfa1e0ff3;
    return address + (is_pad ? sizeof word : 0);
}

uint64_t thunk_target_of(const struct binary *binary, const struct symbol *symbol)
{
    if (symbol->end - symbol->start > MOST_THUNK_BYTES)
        return 0;
    uint64_t start = stub_skip_landing_pad(binary, symbol->start), target = 0;
    struct cursor code = code_at(binary, start);
    if (binary_machine(binary) == EM_AARCH64) {
        uint32_t word = cursor_u32(&code);
        target = word >> 26 == 5 ? start + (uint64_t)((int32_t)(word << 6) / 16) : 0;
    } else if (binary_machine(binary) == EM_X86_64 || binary_machine(binary) == EM_386) {
        uint8_t opcode = cursor_u8(&code);
        if (opcode == X86_JUMP)
            target = symbol->end + (uint64_t)(int32_t)cursor_u32(&code);
        else if (opcode == X86_SHORT_JUMP)
            target = symbol->end + (uint64_t)(int8_t)cursor_u8(&code);
    }
    return !code.failed && start + code.position == symbol->end ? target : 0;
}

/* mov %register, (%rsp); ret */
uint64_t retpoline_return_after(const struct binary *binary, uint64_t address)
{
    struct cursor code = code_at(binary, address);
    uint32_t word = cursor_u32(&code);
    bool stores = binary_machine(binary) == EM_X86_64 && (word & 0xffc7fffb) == 0x24048948;
    return stores && cursor_u8(&code) == X86_RETURN ? address + sizeof word : 0;
}

/* call 1f; pause; ...; 1: */
uint64_t retpoline_return_of(const struct binary *binary, uint64_t address)
{
    struct cursor code = code_at(binary, address);
    if (cursor_u8(&code) != X86_CALL)
        return 0;
    uint32_t distance = cursor_u32(&code);
    uint64_t store = address + code.position + distance;
    return cursor_u16(&code) == X86_PAUSE ? retpoline_return_after(binary, store) : 0;
}

/* lea 8(%rsp), %rsp; ret */
bool return_thunk_ends_at(const struct binary *binary, uint64_t address)
{
    static const uint8_t ending[] = {0x48, 0x8d, 0x64, 0x24, 0x08, X86_RETURN};
    struct byte_span code = binary_code_at(binary, address);
    return binary_machine(binary) == EM_X86_64 && code.size >= sizeof ending &&
           memcmp(code.bytes, ending, sizeof ending) == 0;
}
