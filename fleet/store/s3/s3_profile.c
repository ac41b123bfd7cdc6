/* No message here shows a file's content or a credential. */
#include "fleet/store/s3/s3_profile.h"

#include "base/input.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    LARGEST_FILE = 4 << 20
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

static char *find_endpoint(const char *text, const char *section, const char *setting)
{
    AUTO_FREE char *services = s3_profile_find(text, section, "services");
    AUTO_FREE char *services_section = string_format("services %s", services ? services : "");
    char *endpoint = s3_profile_find(text, services_section, setting);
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
    *endpoint = options->endpoint ? string_copy(options->endpoint) : find_endpoint(text, section, "s3.endpoint_url");
    *region = options->region ? string_copy(options->region) : s3_profile_find(text, section, "region");
    return NULL;
}

struct error *s3_profile_read_token(const char *path, const char *variable, char **token)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    TRY(read_text(path, &content));
    *token = s3_trimmed_copy(buffer_as_string(&content));
    return *token ? NULL : error_new("the token's file (%s) is missing or empty", variable);
}

/* The profile as one of the two files has it. */
struct profile_part {
    const char *path;
    char *section;
    struct buffer text;
};

struct profile_parts {
    struct profile_part credentials, config;
};

static void profile_parts_deinit(struct profile_parts *parts)
{
    free(parts->credentials.section);
    free(parts->config.section);
    buffer_deinit(&parts->credentials.text);
    buffer_deinit(&parts->config.text);
}

static char *find_in(struct profile_part *part, const char *name)
{
    return s3_profile_find(buffer_as_string(&part->text), part->section, name);
}

/* Amazon's tools take any setting from either file. */
static char *given_or_set(const char *given, struct profile_parts *parts, const char *name)
{
    char *value = given ? string_copy(given) : find_in(&parts->credentials, name);
    return value ? value : find_in(&parts->config, name);
}

static bool is_set(struct profile_parts *parts, const char *name)
{
    AUTO_FREE char *value = given_or_set(NULL, parts, name);
    return value;
}

static bool has_a_key(const struct s3_credentials *keys)
{
    return keys->access_key || keys->secret_key;
}

static bool find_keys(struct profile_part *part, struct s3_credentials *keys)
{
    s3_credentials_deinit(keys);
    keys->access_key = find_in(part, "aws_access_key_id");
    keys->secret_key = find_in(part, "aws_secret_access_key");
    keys->session_token = find_in(part, "aws_session_token");
    return has_a_key(keys);
}

static struct error *choose_web_identity(const struct role_options *role, struct profile_parts *parts,
                                         struct s3_source *source)
{
    source->kind = SOURCE_WEB_IDENTITY;
    source->role = given_or_set(role->arn, parts, "role_arn");
    source->session_name = given_or_set(role->session_name, parts, "role_session_name");
    source->sts_endpoint = role->sts_endpoint ? string_copy(role->sts_endpoint)
                                              : find_endpoint(buffer_as_string(&parts->config.text),
                                                              parts->config.section, "sts.endpoint_url");
    return source->role ? NULL : error_new("a web identity needs a role: set AWS_ROLE_ARN, or role_arn in the profile");
}

/* What is left when the profile gives nothing. */
static struct error *choose_machine(const struct store_options *options, struct profile_parts *parts,
                                    struct s3_source *source)
{
    /* The machine's role would be another identity than the one that the profile asks for. */
    if (is_set(parts, "role_arn") || is_set(parts, "sso_session") || is_set(parts, "sso_start_url"))
        return error_detail(error_new("the profile '%s' assumes a role or uses single sign-on, which hotfeed does not",
                                      profile_of(options)),
                            "Use a profile with: credential_process = aws configure export-credentials --profile %s",
                            profile_of(options));
    bool is_container = options->role.container_path || options->role.container_url;
    source->kind = is_container ? SOURCE_CONTAINER : SOURCE_INSTANCE;
    if (is_container || options->role.asks_instance)
        return NULL;
    struct error *error = error_new("there are no credentials for S3");
    error_detail(error, "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or put the keys under [%s] in %s.",
                 profile_of(options),
                 options->credentials_file ? options->credentials_file : "AWS_SHARED_CREDENTIALS_FILE");
    return error_detail(error, "Or give the pod or task a role. An EC2 instance's role needs HOTFEED_INSTANCE_ROLE=1.");
}

struct error *s3_profile_choose_source(const struct store_options *options, struct s3_source *source)
{
    *source =
        (struct s3_source){.keys = s3_credentials_of(options->access_key, options->secret_key, options->session_token)};
    if (has_a_key(&source->keys))
        return s3_credentials_check(&source->keys, "the environment");
    CLEANUP(profile_parts_deinit)
    struct profile_parts parts = {
        .credentials = {.path = options->credentials_file, .section = string_copy(profile_of(options))},
        .config = {.path = options->config_file, .section = config_section(options)}};
    TRY(read_text(parts.credentials.path, &parts.credentials.text));
    /* A config file that cannot be read matters only if nothing else gives credentials. */
    struct error *unreadable = read_text(parts.config.path, &parts.config.text);
    if (unreadable && !options->role.token_file && !find_keys(&parts.credentials, &source->keys))
        return unreadable;
    error_destroy(unreadable);

    s3_credentials_deinit(&source->keys);
    source->token_file = given_or_set(options->role.token_file, &parts, "web_identity_token_file");
    if (source->token_file && !is_set(&parts, "source_profile") && !is_set(&parts, "credential_source"))
        return choose_web_identity(&options->role, &parts, source);
    if (find_keys(&parts.credentials, &source->keys))
        return s3_credentials_check(&source->keys, parts.credentials.path);
    source->command = given_or_set(NULL, &parts, "credential_process");
    if (source->command) {
        source->kind = SOURCE_PROCESS;
        return NULL;
    }
    if (find_keys(&parts.config, &source->keys))
        return s3_credentials_check(&source->keys, parts.config.path);
    return choose_machine(options, &parts, source);
}

void s3_source_deinit(struct s3_source *source)
{
    s3_credentials_deinit(&source->keys);
    free(source->token_file);
    free(source->role);
    free(source->session_name);
    free(source->sts_endpoint);
    free(source->command);
    *source = (struct s3_source){0};
}
