#include "cli/shared/store_options.h"

#include <string.h>
#include <strings.h>

enum {
    MOST_ATTEMPTS = 1000
};

#define FIELD(name) offsetof(struct store_settings, name)

const struct command_option store_location_options[] = {
    OPTION("store", "STORE", OPTION_TEXT, url,
           "The store: a directory, or s3://BUCKET/PREFIX with the credentials that the AWS_* variables give."),
    OPTION("endpoint", "URL", OPTION_TEXT, endpoint,
           "The address of the S3 service (default: AWS_ENDPOINT_URL, or else Amazon's)."),
    {0},
};

struct error *store_settings_check(const struct store_settings *settings)
{
    if (!settings->url || !*settings->url)
        return error_detail(error_new("no store was named"), "Give --store DIRECTORY or --store s3://BUCKET/PREFIX.");
    if (settings->endpoint && strncasecmp(settings->url, "s3://", strlen("s3://")) != 0)
        return error_new("--endpoint is for a store that starts with s3://");
    return NULL;
}

/* An empty variable counts as unset, as it does for Amazon's tools. */
static const char *variable_or(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static char *file_named_by(const char *variable, const char *usual)
{
    const char *path = variable_or(variable, usual);
    if (strncmp(path, "~/", 2) != 0)
        return string_copy(path);
    const char *home = variable_or("HOME", NULL);
    return home ? string_format("%s%s", home, path + 1) : NULL;
}

static struct error *read_most_attempts(uint64_t *attempts)
{
    const char *text = variable_or("AWS_MAX_ATTEMPTS", NULL);
    if (!text)
        return NULL;
    *attempts = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || *attempts < 1 || *attempts > MOST_ATTEMPTS)
        return error_new("AWS_MAX_ATTEMPTS must be a number from 1 to %d", MOST_ATTEMPTS);
    return NULL;
}

static struct error *read_role_options(struct role_options *role)
{
    const char *asked = variable_or("HOTFEED_INSTANCE_ROLE", "0");
    if (strcmp(asked, "0") != 0 && strcmp(asked, "1") != 0)
        return error_new("HOTFEED_INSTANCE_ROLE must be 1 or 0");
    *role = (struct role_options){
        .token_file = variable_or("AWS_WEB_IDENTITY_TOKEN_FILE", NULL),
        .arn = variable_or("AWS_ROLE_ARN", NULL),
        .session_name = variable_or("AWS_ROLE_SESSION_NAME", NULL),
        .sts_endpoint = variable_or("AWS_ENDPOINT_URL_STS", variable_or("AWS_ENDPOINT_URL", NULL)),
        .container_path = variable_or("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", NULL),
        .container_url = variable_or("AWS_CONTAINER_CREDENTIALS_FULL_URI", NULL),
        .container_token_file = variable_or("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", NULL),
        .container_token = variable_or("AWS_CONTAINER_AUTHORIZATION_TOKEN", NULL),
        .instance_endpoint = variable_or("AWS_EC2_METADATA_SERVICE_ENDPOINT", NULL),
        .instance_endpoint_mode = variable_or("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", NULL),
        .asks_instance = *asked == '1' && strcasecmp(variable_or("AWS_EC2_METADATA_DISABLED", ""), "true") != 0,
    };
    return NULL;
}

struct error *store_settings_open(const struct store_settings *settings, bool creates, struct store **store)
{
    *store = NULL;
    TRY(store_settings_check(settings));
    AUTO_FREE char *credentials_file = file_named_by("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
    AUTO_FREE char *config_file = file_named_by("AWS_CONFIG_FILE", "~/.aws/config");
    struct store_options options = {
        .endpoint = settings->endpoint ? settings->endpoint
                                       : variable_or("AWS_ENDPOINT_URL_S3", variable_or("AWS_ENDPOINT_URL", NULL)),
        .region = variable_or("AWS_REGION", variable_or("AWS_DEFAULT_REGION", NULL)),
        .access_key = variable_or("AWS_ACCESS_KEY_ID", NULL),
        .secret_key = variable_or("AWS_SECRET_ACCESS_KEY", NULL),
        .session_token = variable_or("AWS_SESSION_TOKEN", NULL),
        .credentials_file = credentials_file,
        .config_file = config_file,
        .profile = variable_or("AWS_PROFILE", NULL),
        .ca_bundle = variable_or("AWS_CA_BUNDLE", NULL),
        .creates = creates,
    };
    if (strncasecmp(settings->url, "s3://", strlen("s3://")) == 0) {
        TRY(read_most_attempts(&options.most_attempts));
        TRY(read_role_options(&options.role));
    }
    return store_open(settings->url, &options, store);
}
