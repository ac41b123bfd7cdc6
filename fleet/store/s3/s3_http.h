/* One HTTP exchange, through libcurl. */
#pragma once

#include "fleet/store/s3/s3_address.h"
#include "fleet/store/store_backend.h"

struct http_request {
    const char *method, *url;
    const char *ca_bundle;
    const string_vector *headers;    /* whole lines */
    const struct payload *payload;   /* NULL if there is no body */
    struct destination *destination; /* for the body of a reply that is an object; may be NULL */
    const char *remedy;              /* for when no reply comes */
    enum reach reach;
    long most_seconds;  /* for the whole exchange; 0 for no limit */
    bool may_take_long; /* before the reply */
    bool avoids_proxy;
};

struct http_reply {
    long status;
    char *etag, *bucket_region; /* NULL if absent */
    uint64_t retry_seconds;
    int64_t date;       /* in seconds since 1970, or not above 0 if it has none or came from a cache */
    struct buffer body; /* unless it went to the destination */
    bool may_pass;      /* set with an error that is worth another attempt */
};

/* Keeps its socket open between exchanges. For one thread at a time. */
struct http_connection;

/* Must succeed before any other call. */
MUST_USE struct error *http_load(void);
struct http_connection *http_connection_create(void);
void http_connection_destroy(struct http_connection *connection);
/* An error means that no whole reply came. Any status counts as a reply, and no redirect is followed. */
MUST_USE struct error *http_exchange(struct http_connection *connection, const struct http_request *request,
                                     struct http_reply *reply);
void http_reply_deinit(struct http_reply *reply);
