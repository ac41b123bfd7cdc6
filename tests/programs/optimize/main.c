/*
 * app ROUNDS          works.
 * app serve SOCKET    works for each client, and after SIGTERM writes the file "ended".
 * app ask SOCKET N    has the server work, and works harder itself.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

unsigned work(unsigned rounds);

static volatile unsigned spent;

static void end_in_order(int number)
{
    (void)number;
    _exit(write(open("ended", O_WRONLY | O_CREAT | O_APPEND, 0666), "x", 1) != 1);
}

static int serve(const struct sockaddr_un *address)
{
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    signal(SIGTERM, end_in_order);
    unlink(address->sun_path);
    usleep(100000); /* a client that does not wait would be refused */
    if (listener < 0 || bind(listener, (const struct sockaddr *)address, sizeof *address) || listen(listener, 1))
        return 1;
    for (int client; (client = accept(listener, NULL, NULL)) >= 0; close(client)) {
        unsigned rounds = 0;
        if (read(client, &rounds, sizeof rounds) == sizeof rounds)
            spent = work(rounds);
    }
    return 1;
}

__attribute__((noinline)) static int generate_load(const struct sockaddr_un *address, unsigned rounds)
{
    int server = socket(AF_UNIX, SOCK_STREAM, 0);
    if (server < 0 || connect(server, (const struct sockaddr *)address, sizeof *address) ||
        write(server, &rounds, sizeof rounds) != sizeof rounds)
        return 1;
    for (unsigned i = 0; i < rounds; i++)
        spent += i;
    return (int)read(server, &rounds, 1);
}

int main(int argc, char **argv)
{
    if (argc == 2)
        return printf("%u\n", work((unsigned)strtoul(argv[1], NULL, 10))) < 0;
    if (argc < 3)
        return 2;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", argv[2]);
    return argc == 3 ? serve(&address) : generate_load(&address, (unsigned)strtoul(argv[3], NULL, 10));
}
