#include "fleet/store/s3/s3_document.h"

#include "base/text.h"
#include "fleet/store/moment.h"

#include <expat.h>
#include <limits.h>
#include <string.h>

#define ISSUED "/AssumeRoleWithWebIdentityResponse/AssumeRoleWithWebIdentityResult/Credentials/"

struct reader {
    XML_Parser parser;
    struct s3_document *document;
    struct buffer path; /* of the open elements, as in "/Error/Code" */
    struct buffer text;
    char *key, *size, *modified, *truncated, *encoding;
};

static void XMLCALL start_element(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    struct reader *reader = context;
    const char *colon = strrchr(name, ':');
    name = colon ? colon + 1 : name;
    if (!reader->document->root)
        reader->document->root = string_copy(name);
    buffer_format(&reader->path, "/%s", name);
    reader->text.count = 0;
}

static void XMLCALL add_text(void *context, const char *text, int length)
{
    buffer_append(&((struct reader *)context)->text, text, (size_t)length);
}

static bool add_object(struct reader *reader)
{
    AUTO_FREE char *size = reader->size, *modified = reader->modified;
    reader->size = reader->modified = NULL;
    if (!reader->key || !size || !*size || size[strspn(size, "0123456789")])
        return false;
    uint64_t stored = 0;
    error_destroy(modified ? moment_parse(modified, 0, &stored) : NULL);
    VECTOR_PUSH(&reader->document->objects, (struct stored_object){reader->key, strtoull(size, NULL, 10), stored});
    reader->key = NULL;
    return true;
}

static void XMLCALL end_element(void *context, const char *name)
{
    (void)name;
    struct reader *reader = context;
    struct s3_document *document = reader->document;
    const struct {
        const char *path;
        char **value;
    } fields[] = {
        {"/Error/Code", &document->code},
        {"/Error/Message", &document->message},
        {"/Error/Region", &document->region},
        {"/ErrorResponse/Error/Code", &document->code},
        {"/ErrorResponse/Error/Message", &document->message},
        {ISSUED "AccessKeyId", &document->issued.access_key},
        {ISSUED "SecretAccessKey", &document->issued.secret_key},
        {ISSUED "SessionToken", &document->issued.session_token},
        {ISSUED "Expiration", &document->issued.expiration},
        {"/InitiateMultipartUploadResult/UploadId", &document->upload_id},
        {"/ListBucketResult/NextContinuationToken", &document->next_token},
        {"/ListBucketResult/IsTruncated", &reader->truncated},
        {"/ListBucketResult/EncodingType", &reader->encoding},
        {"/ListBucketResult/Contents/Key", &reader->key},
        {"/ListBucketResult/Contents/Size", &reader->size},
        {"/ListBucketResult/Contents/LastModified", &reader->modified},
    };
    const char *path = buffer_as_string(&reader->path), *text = buffer_as_string(&reader->text);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(path, fields[i].path) == 0) {
            free(*fields[i].value);
            *fields[i].value = string_copy(text);
        }
    if (strcmp(path, "/ListBucketResult/CommonPrefixes/Prefix") == 0)
        VECTOR_PUSH(&document->prefixes, string_copy(text));
    if (strcmp(path, "/ListBucketResult/Contents") == 0 && !add_object(reader))
        XML_StopParser(reader->parser, XML_FALSE);
    const char *slash = strrchr(path, '/');
    reader->path.count = slash ? (size_t)(slash - path) : 0;
    reader->text.count = 0;
}

/* No S3 service sends one, and without it there are no entities to expand. */
static void XMLCALL refuse_doctype(void *context, const char *name, const char *system_id, const char *public_id,
                                   int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    XML_StopParser(((struct reader *)context)->parser, XML_FALSE);
}

/* S3 writes a space as a plus. */
static void decode_in_place(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    text_unescape_url(text);
}

/* A page that does not say how to go on would pass for the last, and lose the objects after it. */
static bool finish_listing(const struct reader *reader)
{
    struct s3_document *document = reader->document;
    if (reader->encoding && strcmp(reader->encoding, "url") == 0) {
        VECTOR_EACH(object, &document->objects)
            decode_in_place(object->key);
        VECTOR_EACH(prefix, &document->prefixes)
            decode_in_place(*prefix);
    }
    if (!reader->truncated || strcmp(reader->truncated, "false") != 0)
        return document->next_token && *document->next_token;
    free(document->next_token);
    document->next_token = NULL;
    return true;
}

bool s3_document_parse(const void *bytes, size_t size, struct s3_document *document)
{
    *document = (struct s3_document){0};
    /* A slow answer is kept alive with blanks, which XML does not allow before its declaration. */
    const char *text = bytes;
    for (; size && *text && strchr(" \t\r\n", *text); size--)
        text++;
    if (!size || size > INT_MAX)
        return false;
    struct reader reader = {.parser = XML_ParserCreate(NULL), .document = document};
    if (!reader.parser)
        memory_exhausted();
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, start_element, end_element);
    XML_SetCharacterDataHandler(reader.parser, add_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, refuse_doctype);
    bool is_whole = XML_Parse(reader.parser, text, (int)size, XML_TRUE) == XML_STATUS_OK;
    if (is_whole && s3_document_is(document, "ListBucketResult"))
        is_whole = finish_listing(&reader);
    if (is_whole && s3_document_is(document, "InitiateMultipartUploadResult"))
        is_whole = document->upload_id && *document->upload_id;
    XML_ParserFree(reader.parser);
    buffer_deinit(&reader.path);
    buffer_deinit(&reader.text);
    free(reader.key);
    free(reader.size);
    free(reader.modified);
    free(reader.truncated);
    free(reader.encoding);
    if (!is_whole)
        s3_document_deinit(document);
    return is_whole;
}

bool s3_document_is(const struct s3_document *document, const char *root)
{
    return document->root && strcmp(document->root, root) == 0;
}

void s3_document_deinit(struct s3_document *document)
{
    free(document->root);
    free(document->code);
    free(document->message);
    free(document->region);
    free(document->upload_id);
    free(document->next_token);
    stored_objects_deinit(&document->objects);
    string_vector_deinit(&document->prefixes);
    s3_issued_deinit(&document->issued);
    *document = (struct s3_document){0};
}

void s3_issued_deinit(struct s3_issued *issued)
{
    free(issued->access_key);
    free(issued->secret_key);
    free(issued->session_token);
    free(issued->expiration);
    *issued = (struct s3_issued){0};
}
