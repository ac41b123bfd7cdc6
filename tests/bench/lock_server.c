/* A threaded key-value server behind one lock, and its clients. Usage: lock_server SECONDS REQUESTS_PER_SECOND
 *
 * The server is a child process. This process prints the server's ID, waits for a line on its input, sends the load,
 * and prints each request's latency in nanoseconds. Requests are due at fixed times, and latency counts from then: a
 * stall is charged to every request that it delays, not only to the one in flight. */
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    CONNECTIONS = 4,
    SLOTS = 1 << 14,
    ROUNDS_OUTSIDE_LOCK = 1000,
    ROUNDS_UNDER_LOCK = 3000,
    SECOND = 1000000000
};

static struct connection {
    int client, server;
    pthread_t thread;
    int64_t first_due;
    int64_t *latencies;
} connections[CONNECTIONS];

static int64_t interval, requests_each;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t table[SLOTS];

static void must(bool condition, const char *step)
{
    if (!condition) {
        perror(step);
        _exit(1);
    }
}

static uint64_t scramble(uint64_t key)
{
    return key * 6364136223846793005U + 1442695040888963407U;
}

static uint64_t answer(uint64_t key)
{
    for (int i = 0; i < ROUNDS_OUTSIDE_LOCK; i++)
        key = scramble(key ^ key >> 29);
    pthread_mutex_lock(&lock);
    for (int i = 0; i < ROUNDS_UNDER_LOCK; i++) {
        key = scramble(key);
        uint64_t *slot = &table[(key >> 32) % SLOTS];
        if (key >> 63)
            *slot += key;
        else
            key ^= *slot;
    }
    pthread_mutex_unlock(&lock);
    return key;
}

static void *serve(void *argument)
{
    const struct connection *connection = argument;
    uint64_t key;
    while (read(connection->server, &key, sizeof key) == sizeof key) {
        key = answer(key);
        must(write(connection->server, &key, sizeof key) == sizeof key, "reply");
    }
    return NULL;
}

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void *send_requests(void *argument)
{
    struct connection *connection = argument;
    uint64_t key = 1;
    for (int64_t i = 0; i < requests_each; i++) {
        int64_t due = connection->first_due + i * interval;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){due / SECOND, due % SECOND}, NULL);
        must(write(connection->client, &key, sizeof key) == sizeof key, "request");
        must(read(connection->client, &key, sizeof key) == sizeof key, "answer");
        connection->latencies[i] = now() - due;
    }
    close(connection->client);
    return NULL;
}

static void on_every_connection(void *(*function)(void *))
{
    for (int i = 0; i < CONNECTIONS; i++)
        must(pthread_create(&connections[i].thread, NULL, function, &connections[i]) == 0, "thread");
    for (int i = 0; i < CONNECTIONS; i++)
        pthread_join(connections[i].thread, NULL);
}

static pid_t start_server(void)
{
    for (int i = 0; i < CONNECTIONS; i++) {
        int ends[2];
        must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
        connections[i].client = ends[0];
        connections[i].server = ends[1];
    }
    pid_t server = fork();
    must(server >= 0, "fork");
    for (int i = 0; i < CONNECTIONS; i++)
        close(server ? connections[i].server : connections[i].client);
    if (server)
        return server;
    /* Where Yama is on, this lets a recorder attach that is not our parent. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    on_every_connection(serve);
    _exit(0);
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    interval = (int64_t)((double)SECOND * CONNECTIONS / strtod(arguments[2], NULL));
    requests_each = (int64_t)(strtod(arguments[1], NULL) * SECOND) / interval;
    printf("%d\n", start_server());
    fflush(stdout);
    must(getchar() != EOF, "input");

    prctl(PR_SET_TIMERSLACK, 1);
    int64_t start = now() + SECOND / 50;
    for (int i = 0; i < CONNECTIONS; i++) {
        /* Pairs of requests arrive together, so that the lock is contended. */
        connections[i].first_due = start + i / 2 * interval * 2 / CONNECTIONS;
        connections[i].latencies = calloc((size_t)requests_each, sizeof(int64_t));
        must(connections[i].latencies, "calloc");
    }
    on_every_connection(send_requests);
    for (int i = 0; i < CONNECTIONS; i++)
        for (int64_t request = 0; request < requests_each; request++)
            printf("%lld\n", (long long)connections[i].latencies[request]);
    int status;
    return wait(&status) < 0 || status != 0;
}
