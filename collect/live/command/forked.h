/* A child process that we talk to over a socket. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct forked {
    pid_t pid; /* 0 if there is none, or no longer */
    int socket;
};

/* Returns in both processes, each with its end of the socket. The child has pid 0. */
MUST_USE struct error *forked_init(struct forked *child);
/* Kills the child, and waits for it. */
void forked_deinit(struct forked *child);

/* Two connected sockets that keep messages apart. */
MUST_USE struct error *socket_pair_open(int ends[2]);
bool socket_send_number(int socket, int number);
/* 0 if the other side has closed its end. */
int socket_receive_number(int socket);
