/* Signature Version 4. libcurl could sign, but its releases differ in how: 8.14 to 8.18 take a %2B for a blank. */
#pragma once

#include "fleet/store/s3/s3_credentials.h"

#include <time.h>

struct signed_request {
    const char *method;
    const char *url; /* in the form that is signed: escaped once, and its query sorted, with an = after every name */
    const char *region, *payload_hash;
    time_t time;
};

/* Appends the lines of the signed headers, and that of the signature. */
void s3_sign(const struct signed_request *request, const struct s3_credentials *credentials, string_vector *headers);
