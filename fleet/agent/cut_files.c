#include "fleet/agent/cut_files.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local volatile sig_atomic_t is_watching, has_met_cut;
static struct sigaction earlier_action;
static sigset_t earlier_mask;
static size_t page_size;

static bool map_zeros_at(char *address)
{
    return mmap(address - (uintptr_t)address % page_size, page_size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *fault, void *context)
{
    (void)context;
    int earlier_errno = errno;
    if (is_watching && fault->si_code == BUS_ADRERR && map_zeros_at(fault->si_addr)) {
        has_met_cut = true;
    } else {
        sigaction(number, &earlier_action, NULL);
        raise(number);
    }
    errno = earlier_errno;
}

void cut_files_watch(void)
{
    page_size = (size_t)getpagesize();
    has_met_cut = false;
    is_watching = true;
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, &earlier_action);
    /* A fault kills a thread that blocks its signal. */
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &only, &earlier_mask);
}

bool cut_files_end_watch(void)
{
    pthread_sigmask(SIG_SETMASK, &earlier_mask, NULL);
    sigaction(SIGBUS, &earlier_action, NULL);
    is_watching = false;
    return has_met_cut;
}
