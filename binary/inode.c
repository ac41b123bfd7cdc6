#include "binary/inode.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

struct inode inode_of_descriptor(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct inode){0};
    /* The request is declared with a long, but file systems store an int. */
    uint32_t generation[2] = {0};
    return (struct inode){status.st_ino, ioctl(descriptor, FS_IOC_GETVERSION, generation) == 0 ? generation[0] : 0};
}
