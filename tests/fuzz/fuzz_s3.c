/* An S3 service's replies, and the AWS credentials and config files. */
#include "fleet/store/s3/s3_document.h"
#include "fleet/store/s3/s3_profile.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

static void read_as_reply(const uint8_t *bytes, size_t size)
{
    CLEANUP(s3_document_deinit) struct s3_document document = {0};
    bool is_whole = s3_document_parse(bytes, size, &document);
    REQUIRE(is_whole == (document.root != NULL));
    REQUIRE(!document.next_token || *document.next_token);
    REQUIRE(s3_document_is(&document, "ListBucketResult") || (!document.objects.count && !document.prefixes.count));
    REQUIRE(!s3_document_is(&document, "InitiateMultipartUploadResult") || document.upload_id);
    VECTOR_EACH(object, &document.objects)
        REQUIRE(object->key);
}

static void read_as_settings(const uint8_t *bytes, size_t size)
{
    AUTO_FREE char *text = string_copy_length(size ? (const char *)bytes : "", size);
    AUTO_FREE char *endpoint = s3_profile_find(text, "services local", "s3.endpoint_url");
    REQUIRE(!endpoint || strstr(text, endpoint));
    AUTO_FREE char *secret = s3_profile_find(text, "default", "aws_secret_access_key");
    if (!secret)
        return;
    REQUIRE(*secret && !strpbrk(secret, "\r\n") && strstr(text, secret));
    s3_credentials_hide(&(struct s3_credentials){.secret_key = secret}, text);
    REQUIRE(strchr(secret, '*') || !strstr(text, secret));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    read_as_reply(bytes, size);
    read_as_settings(bytes, size);
    return 0;
}
