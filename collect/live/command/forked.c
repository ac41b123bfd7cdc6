#include "collect/live/command/forked.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct error *socket_pair_open(int ends[2])
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot start a process");
    return NULL;
}

bool socket_send_number(int socket, int number)
{
    return send(socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number;
}

int socket_receive_number(int socket)
{
    int number = 0;
    return TEMP_FAILURE_RETRY(read(socket, &number, sizeof number)) == sizeof number ? number : 0;
}

struct error *forked_init(struct forked *child)
{
    int ends[2];
    TRY(socket_pair_open(ends));
    pid_t pid = fork();
    int code = errno;
    close(ends[pid != 0]);
    if (pid < 0) {
        close(ends[0]);
        return error_from_errno(code, "cannot start a process");
    }
    *child = (struct forked){.pid = pid, .socket = ends[pid == 0]};
    return NULL;
}

void forked_deinit(struct forked *child)
{
    if (!child->pid)
        return;
    kill(child->pid, SIGKILL);
    waitpid(child->pid, NULL, 0);
    close(child->socket);
    child->pid = 0;
}
