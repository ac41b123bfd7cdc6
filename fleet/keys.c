#include "fleet/keys.h"

#include <sha2.h>
#include <string.h>

struct window_id window_id_of(struct byte_span object)
{
    SHA2_CTX context;
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256Init(&context);
    SHA256Update(&context, object.bytes, object.size);
    SHA256Final(digest, &context);
    struct window_id id;
    memcpy(id.bytes, digest, sizeof id.bytes);
    return id;
}
