/* The XML that an S3 service answers with: errors, pages of listings, and the steps of a multipart upload. */
#pragma once

#include "fleet/store/store.h"

/* Strings are NULL where the document has no such element. */
struct s3_document {
    char *root; /* the outermost element's name */
    char *code, *message, *region;
    char *upload_id;
    char *next_token; /* of a listing that goes on */
    stored_objects objects;
    string_vector prefixes;
};

/* Leaves the document empty unless the bytes are whole and make sense. Keys and prefixes are decoded. */
bool s3_document_parse(const void *bytes, size_t size, struct s3_document *document);
bool s3_document_is(const struct s3_document *document, const char *root);
void s3_document_deinit(struct s3_document *document);
