/* No message here shows a file's content or a credential. */
#include "fleet/store/s3/s3_profile.h"

#include "base/input.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    LARGEST_FILE = 4 << 20,
    SHORTEST_HIDDEN_PART = 8,
};

#define BLANKS " \t\r\n"

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]); length--)
        text[length - 1] = 0;
    return text;
}

static char *without_comment(char *value)
{
    for (char *mark = value; (mark = strpbrk(mark, "#;")); mark++)
        if (mark > value && strchr(BLANKS, mark[-1])) {
            *mark = 0;
            break;
        }
    return value;
}

/* Blanks between the words of a heading, and quotes around them, mean nothing. */
static bool heading_is(char *heading, const char *section)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    heading[strcspn(heading, "]")] = 0;
    for (const char *word; (word = strsep(&heading, " \t\""));)
        if (*word)
            buffer_format(&words, "%s%s", words.count ? " " : "", word);
    return strcmp(buffer_as_string(&words), section) == 0;
}

char *s3_profile_find(const char *text, const char *section, const char *name)
{
    AUTO_FREE char *copy = string_copy(text);
    const char *found = "", *parent = NULL;
    size_t parent_indent = 0;
    bool is_inside = false;
    for (char *rest = copy, *line; (line = strsep(&rest, "\r\n"));) {
        size_t indent = strspn(line, BLANKS);
        char *value = strchr(line, '=');
        if (line[indent] == '[') {
            is_inside = heading_is(line + indent + 1, section);
            parent = NULL;
        } else if (is_inside && value && line[indent] != '#' && line[indent] != ';') {
            *value = 0;
            value = trim(without_comment(value + 1));
            bool is_nested = parent && indent > parent_indent;
            AUTO_FREE char *full_name =
                string_format("%s%s%s", is_nested ? parent : "", is_nested ? "." : "", trim(line));
            if (strcasecmp(full_name, name) == 0)
                found = value;
            if (!is_nested) {
                parent = *value ? NULL : trim(line);
                parent_indent = indent;
            }
        }
    }
    return *found ? string_copy(found) : NULL;
}

/* A file that is missing, or in a folder that is closed to this process, has no settings. */
static struct error *read_text(const char *path, struct buffer *text)
{
    struct stat status;
    if (!path || stat(path, &status) != 0 || S_ISCHR(status.st_mode) || (S_ISREG(status.st_mode) && !status.st_size))
        return NULL;
    struct input *input;
    TRY(input_open(path, &input));
    struct byte_span span = {0};
    struct error *error = input_decode_text(input);
    if (!error)
        error = input_peek(input, LARGEST_FILE, &span);
    if (!error && span.size >= LARGEST_FILE)
        error = error_new("%s is too large for a file of AWS settings", path);
    if (!error)
        buffer_append(text, span.bytes, span.size);
    input_destroy(input);
    return error;
}

static const char *profile_of(const struct store_options *options)
{
    return options->profile ? options->profile : "default";
}

static char *config_section(const struct store_options *options)
{
    const char *profile = profile_of(options);
    return string_format("%s%s", strcmp(profile, "default") == 0 ? "" : "profile ", profile);
}

static char *find_endpoint(const char *text, const char *section)
{
    AUTO_FREE char *services = s3_profile_find(text, section, "services");
    AUTO_FREE char *services_section = string_format("services %s", services ? services : "");
    char *endpoint = s3_profile_find(text, services_section, "s3.endpoint_url");
    return endpoint ? endpoint : s3_profile_find(text, section, "endpoint_url");
}

struct error *s3_profile_locate(const struct store_options *options, char **endpoint, char **region)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    *endpoint = *region = NULL;
    if (!options->endpoint || !options->region)
        TRY(error_detail(read_text(options->config_file, &content), "AWS_CONFIG_FILE can name another file."));
    AUTO_FREE char *section = config_section(options);
    const char *text = buffer_as_string(&content);
    *endpoint = options->endpoint ? string_copy(options->endpoint) : find_endpoint(text, section);
    *region = options->region ? string_copy(options->region) : s3_profile_find(text, section, "region");
    return NULL;
}

static struct error *read_credentials(const char *path, const char *section, struct s3_credentials *credentials)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    TRY(read_text(path, &content));
    const char *text = buffer_as_string(&content);
    *credentials = (struct s3_credentials){s3_profile_find(text, section, "aws_access_key_id"),
                                           s3_profile_find(text, section, "aws_secret_access_key"),
                                           s3_profile_find(text, section, "aws_session_token")};
    return NULL;
}

/* A variable that was filled from a file often ends in a line feed. */
static char *trimmed_copy(const char *text)
{
    AUTO_FREE char *copy = string_copy(text ? text : "");
    const char *trimmed = trim(copy);
    return *trimmed ? string_copy(trimmed) : NULL;
}

static bool fits_in_header(const char *text)
{
    for (; text && *text; text++)
        if ((uint8_t)*text <= ' ' || (uint8_t)*text > '~')
            return false;
    return true;
}

static struct error *find_credentials(const struct store_options *options, struct s3_credentials *found)
{
    const char *source = "the environment";
    *found = (struct s3_credentials){trimmed_copy(options->access_key), trimmed_copy(options->secret_key),
                                     trimmed_copy(options->session_token)};
    AUTO_FREE char *section = config_section(options);
    const char *places[][2] = {{options->credentials_file, profile_of(options)}, {options->config_file, section}};
    for (size_t i = 0; i < COUNT_OF(places) && !found->access_key && !found->secret_key; i++) {
        s3_credentials_deinit(found);
        source = places[i][0];
        TRY(read_credentials(source, places[i][1], found));
    }
    if (!found->access_key && !found->secret_key) {
        struct error *error = error_new("there are no credentials for S3");
        error_detail(error, "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put the keys under [%s] in %s.",
                     profile_of(options), places[0][0] ? places[0][0] : "AWS_SHARED_CREDENTIALS_FILE");
        return error_detail(error, "hotfeed asks no metadata service, assumes no role and runs no credential_process.");
    }
    if (!found->access_key || !found->secret_key)
        return error_new("%s lacks %s", source, found->access_key ? "AWS_SECRET_ACCESS_KEY" : "AWS_ACCESS_KEY_ID");
    if (!fits_in_header(found->access_key) || !fits_in_header(found->session_token))
        return error_new("the access key or session token in %s holds a blank or another stray character", source);
    return NULL;
}

struct error *s3_credentials_load(const struct store_options *options, struct s3_credentials *credentials)
{
    CLEANUP(s3_credentials_deinit) struct s3_credentials found = {0};
    struct error *error = find_credentials(options, &found);
    if (error) {
        /* It must not pass for a missing or forbidden object. */
        error->system_code = ENOKEY;
        return error;
    }
    s3_credentials_deinit(credentials);
    *credentials = s3_credentials_copy(&found);
    return NULL;
}

struct s3_credentials s3_credentials_copy(const struct s3_credentials *credentials)
{
    return (struct s3_credentials){trimmed_copy(credentials->access_key), trimmed_copy(credentials->secret_key),
                                   trimmed_copy(credentials->session_token)};
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool s3_credentials_equal(const struct s3_credentials *a, const struct s3_credentials *b)
{
    return same_text(a->access_key, b->access_key) && same_text(a->secret_key, b->secret_key) &&
           same_text(a->session_token, b->session_token);
}

void s3_credentials_hide(const struct s3_credentials *credentials, char *text)
{
    AUTO_FREE char *original = string_copy(text);
    size_t length = strlen(text);
    const char *secrets[] = {credentials->secret_key, credentials->session_token};
    for (size_t i = 0; i < COUNT_OF(secrets); i++) {
        size_t secret_length = secrets[i] ? strlen(secrets[i]) : 0;
        size_t part = MIN_OF(secret_length, SHORTEST_HIDDEN_PART);
        for (size_t at = 0; part && at + part <= length; at++)
            if (memmem(secrets[i], secret_length, original + at, part))
                memset(text + at, '*', part);
    }
}

void s3_credentials_deinit(struct s3_credentials *credentials)
{
    free(credentials->access_key);
    free(credentials->secret_key);
    free(credentials->session_token);
    *credentials = (struct s3_credentials){0};
}
