/* Where a bucket and the sources of credentials are, and how keys are written in URLs. Nothing here uses the network.
 */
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

/* These three take a URL that was made here. */
bool s3_url_is_encrypted(const char *url);
/* The host, with any port. The caller frees it. */
char *s3_url_authority(const char *url);
/* The path and the query. */
const char *s3_url_target(const char *url);

/* For these three, NULL stands for a setting that is absent. The caller frees the URL. */
MUST_USE struct error *s3_sts_url(const char *endpoint, const char *region, char **url);
/* The path is one on the endpoint of ECS, and comes first. One of the two is given. */
MUST_USE struct error *s3_container_url(const char *path, const char *full_url, char **url);
MUST_USE struct error *s3_instance_url(const char *endpoint, const char *mode, const char *path, char **url);

enum reach {
    REACH_SERVICES,  /* all but the ranges where clouds serve a machine's metadata and credentials */
    REACH_CONTAINER, /* loopback, and the endpoints of ECS and EKS */
    REACH_ALL,
};

bool s3_reach_includes(enum reach reach, const struct sockaddr *address);
