/* Requests to one bucket: credentials, retries, and what a refusal means. Safe across threads. */
#pragma once

#include "fleet/store/s3/s3_address.h"
#include "fleet/store/s3/s3_document.h"
#include "fleet/store/store_backend.h"

struct s3_request {
    const char *method;
    const char *key;   /* below the store's prefix; NULL for the bucket */
    const char *query; /* escaped, sorted by name, with an = after every name: it is signed as it stands */
    const struct payload *payload;
    struct destination *destination;
    const char *expected_root; /* of the document that success brings, if any */
    bool expects_etag, may_take_long, tries_once;
    bool takes_any_reply; /* since only its date is wanted */
};

struct s3_result {
    char *etag;
    struct s3_document document;
};

struct s3_client;

/* `location` is what follows s3://. The dates of replies are noted in `clock`. */
MUST_USE struct error *s3_client_create(const char *location, const struct store_options *options,
                                        struct clock_watch *clock, struct s3_client **client);
const struct s3_address *s3_client_address(const struct s3_client *client);
/*
 * The result may be NULL. An error's system_code is ENOENT for a missing key, ESTALE for a multipart upload that is
 * gone, ENXIO for a missing bucket, and EACCES for a refusal.
 */
MUST_USE struct error *s3_client_send(struct s3_client *client, const struct s3_request *request,
                                      struct s3_result *result);
void s3_client_take_warnings(struct s3_client *client, struct warnings *warnings);
void s3_client_destroy(struct s3_client *client);
void s3_result_deinit(struct s3_result *result);
