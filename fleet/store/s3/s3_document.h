/* The XML that S3 and STS answer with: errors, pages of listings, the steps of a multipart upload, and credentials. */
#pragma once

#include "fleet/store/store.h"

/* Credentials as their issuer writes them. */
struct s3_issued {
    char *access_key, *secret_key, *session_token, *expiration;
};

/* Strings are NULL where the document has no such element. */
struct s3_document {
    char *root; /* the outermost element's name */
    char *code, *message, *region;
    char *upload_id;
    char *next_token; /* of a listing that goes on */
    stored_objects objects;
    string_vector prefixes;
    struct s3_issued issued;
};

/* Leaves the document empty unless the bytes are whole and make sense. Keys and prefixes are decoded. */
bool s3_document_parse(const void *bytes, size_t size, struct s3_document *document);
bool s3_document_is(const struct s3_document *document, const char *root);
void s3_document_deinit(struct s3_document *document);
void s3_issued_deinit(struct s3_issued *issued);
