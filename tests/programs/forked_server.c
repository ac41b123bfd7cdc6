/*
 * forked_server REQUESTS: two workers answer their parent over socket pairs, first lookups and then as many exports.
 * With -DAUDIT, as in a later release, each lookup also pays for checksum() through a new caller.
 */
#include <stdint.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
    WORKERS = 2,
    ROUNDS = 300000
};

static volatile uint64_t sink;

static inline uint64_t mix(uint64_t value)
{
    return (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
}

APART static void checksum(unsigned rounds)
{
    uint64_t sum = sink;
    for (unsigned i = 0; i < rounds; i++)
        sum = mix(sum + i);
    sink = sum;
}

APART static void find_row(unsigned rounds)
{
    uint64_t slot = sink | 1;
    for (unsigned i = 0; i < rounds; i++)
        slot = slot * 31 % (i | 1021) + i; /* </script><b>&lt; */
    sink = slot;
}

APART static void encode(unsigned rounds)
{
    uint64_t code = sink;
    for (unsigned i = 0; i < rounds; i++)
        code = code * code + (i & 1 ? code >> 7 : i);
    sink = code;
}

#ifdef AUDIT
APART static void audit(void)
{
    checksum(3 * ROUNDS);
    sink++;
}
#endif

APART static void handle_lookup(void)
{
    find_row(ROUNDS);
    checksum(ROUNDS / 4);
#ifdef AUDIT
    audit();
#endif
    sink++;
}

APART static void handle_export(void)
{
    encode(3 * ROUNDS);
    checksum(ROUNDS / 4);
    sink++;
}

APART static int serve(int peer)
{
    prctl(PR_SET_NAME, "worker");
    for (char request; read(peer, &request, 1) == 1 && request;) {
        (request == 'l' ? handle_lookup : handle_export)();
        if (write(peer, &request, 1) != 1)
            return 1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    long requests = argc > 1 ? strtol(argv[1], NULL, 10) : 50;
    int peers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
            return 1;
        if (fork() == 0)
            _exit(serve(ends[1]));
        peers[i] = ends[0];
    }
    for (long i = 0; i < 2 * requests; i++) {
        char request = i < requests ? 'l' : 'e';
        if (write(peers[i % WORKERS], &request, 1) != 1 || read(peers[i % WORKERS], &request, 1) != 1)
            return 1;
    }
    for (int i = 0; i < WORKERS; i++)
        if (write(peers[i], "", 1) != 1 || wait(NULL) < 0)
            return 1;
    return 0;
}
