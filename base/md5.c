#include "base/md5.h"

#include <md5.h>
#include <string.h>

uint64_t md5_low_64(const void *bytes, size_t size)
{
    MD5_CTX state;
    uint8_t digest[MD5_DIGEST_LENGTH];
    MD5Init(&state);
    MD5Update(&state, bytes, size);
    MD5Final(digest, &state);
    uint64_t low;
    memcpy(&low, digest, sizeof low);
    return low;
}
