/* Where a bucket is, and how keys are written in URLs. Nothing here uses the network. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/socket.h>

struct s3_address {
    char *bucket, *region;
    char *prefix;     /* of every key: empty, or ends in a slash */
    char *bucket_url; /* to which "/KEY" or "?QUERY" is appended */
};

/* `location` is what follows s3://. The endpoint and the region may be NULL. */
MUST_USE struct error *s3_address_init(struct s3_address *address, const char *location, const char *endpoint,
                                       const char *region);
void s3_address_deinit(struct s3_address *address);
bool s3_region_is_valid(const char *region);
/* In the one form that a signature allows. Slashes are kept in a path, and escaped in a query. */
void s3_append_escaped(struct buffer *url, const char *text, bool keeps_slashes);
/* Whether the address is in a range where clouds serve a machine's metadata and credentials. */
bool s3_is_metadata_address(const struct sockaddr *address);
