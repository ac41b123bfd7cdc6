#include "fleet/store/s3/s3_role.h"

#include "fleet/store/moment.h"
#include "fleet/store/s3/s3_document.h"
#include "fleet/store/s3/s3_http.h"
#include "fleet/store/s3/s3_process.h"

#include <json-c/json.h>
#include <string.h>
#include <time.h>

enum {
    STS_SECONDS = 30,
    /* The agent of EKS Pod Identity may have to ask Amazon first. */
    CONTAINER_SECONDS = 10,
    INSTANCE_SECONDS = 2,
};

#define ROLES_PATH "latest/meta-data/iam/security-credentials/"

struct fetch {
    const struct s3_source *source;
    const struct store_options *options;
    const char *region;
    struct s3_credentials *credentials;
    string_vector headers;   /* of the next request */
    struct http_reply reply; /* to the last */
};

static struct error *exchange(struct fetch *fetch, struct http_request request)
{
    request.ca_bundle = fetch->options->ca_bundle;
    request.headers = &fetch->headers;
    http_reply_deinit(&fetch->reply);
    struct http_connection *connection = http_connection_create();
    struct error *error = http_exchange(connection, &request, &fetch->reply);
    http_connection_destroy(connection);
    return error;
}

static struct error *check_status(struct http_reply *reply)
{
    reply->may_pass = reply->status >= 500 || reply->status == 408 || reply->status == 429;
    return reply->status == 200 ? NULL : error_new("it answered %ld", reply->status);
}

static struct error *ask(struct fetch *fetch, struct http_request request)
{
    TRY(exchange(fetch, request));
    return check_status(&fetch->reply);
}

static struct error *add_token_header(struct fetch *fetch, const char *name, const char *token)
{
    for (const char *character = token; *character; character++)
        if ((uint8_t)*character < ' ' || (uint8_t)*character > '~')
            return error_new("its token holds a line break or another stray character");
    VECTOR_PUSH(&fetch->headers, string_format("%s: %s", name, token));
    return NULL;
}

static struct error *read_expiry(const char *text, uint64_t *expiry)
{
    struct error *error = moment_parse(text, 0, expiry);
    bool is_time = !error && *expiry;
    error_destroy(error);
    return is_time ? NULL : error_new("the Expiration in its answer is not a time such as 2026-03-01T12:00:00Z");
}

/* Only a credential_process may give keys that last. */
static struct error *take_credentials(struct fetch *fetch, const struct s3_issued *issued)
{
    struct s3_credentials *taken = fetch->credentials;
    *taken = s3_credentials_of(issued->access_key, issued->secret_key, issued->session_token);
    if (!taken->access_key || !taken->secret_key)
        return error_new("its answer lacks %s", taken->access_key ? "SecretAccessKey" : "AccessKeyId");
    if (fetch->source->kind != SOURCE_PROCESS && (!taken->session_token || !issued->expiration))
        return error_new("its answer lacks %s", taken->session_token ? "Expiration" : "a session token");
    TRY(s3_credentials_check(taken, "its answer"));
    return issued->expiration ? read_expiry(issued->expiration, &taken->expiry) : NULL;
}

static char *member_text(const struct json_object *object, const char *name)
{
    return s3_trimmed_copy(json_object_get_string(json_object_object_get(object, name)));
}

static struct error *take_json(struct fetch *fetch, struct buffer *text)
{
    bool is_process = fetch->source->kind == SOURCE_PROCESS;
    struct json_object *root = json_tokener_parse(buffer_as_string(text));
    bool is_object = json_object_is_type(root, json_type_object);
    AUTO_FREE char *version = member_text(root, "Version");
    CLEANUP(s3_issued_deinit)
    struct s3_issued issued = {member_text(root, "AccessKeyId"), member_text(root, "SecretAccessKey"),
                               member_text(root, is_process ? "SessionToken" : "Token"),
                               member_text(root, "Expiration")};
    json_object_put(root);
    if (!is_object)
        return error_new("its answer is not a JSON object");
    if (is_process && text_compare(version, "1") != 0)
        return error_new("its answer lacks \"Version\": 1");
    return take_credentials(fetch, &issued);
}

static struct error *explain_sts_refusal(struct http_reply *reply, const struct s3_document *document, char *token)
{
    error_destroy(check_status(reply));
    /* STS says the second also when it could not get the identity provider's keys in time. */
    static const char *const passing[] = {"IDPCommunicationError", "InvalidIdentityToken", "Throttling"};
    for (size_t i = 0; i < COUNT_OF(passing); i++)
        reply->may_pass |= text_compare(document->code, passing[i]) == 0;
    struct s3_credentials secret = {.session_token = token};
    AUTO_FREE char *code = s3_credentials_quote(&secret, " ", document->code);
    AUTO_FREE char *message = s3_credentials_quote(&secret, ": ", document->message);
    struct error *error = error_new("STS answered %ld%s%s", reply->status, code, message);
    return error_detail(error, *code ? "Check AWS_ROLE_ARN, and that the role trusts the token's issuer and subject."
                                     : "Check that this is an STS service. AWS_ENDPOINT_URL_STS names another.");
}

static struct error *fetch_by_web_identity(struct fetch *fetch)
{
    const struct s3_source *source = fetch->source;
    AUTO_FREE char *url = NULL, *token = NULL;
    TRY(s3_sts_url(source->sts_endpoint, fetch->region, &url));
    TRY(s3_profile_read_token(source->token_file, "AWS_WEB_IDENTITY_TOKEN_FILE", &token));
    AUTO_FREE char *own_name = string_format("hotfeed-%lld", (long long)time(NULL));
    CLEANUP(buffer_deinit) struct buffer form = {0};
    buffer_text(&form, "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=");
    s3_append_escaped(&form, source->role, false);
    buffer_text(&form, "&RoleSessionName=");
    s3_append_escaped(&form, source->session_name ? source->session_name : own_name, false);
    buffer_text(&form, "&WebIdentityToken=");
    s3_append_escaped(&form, token, false);
    VECTOR_PUSH(&fetch->headers, string_copy("content-type: application/x-www-form-urlencoded; charset=utf-8"));
    TRY(exchange(fetch, (struct http_request){.method = "POST",
                                              .url = url,
                                              .payload = &(struct payload){.bytes = form.items, .size = form.count},
                                              .avoids_proxy = !s3_url_is_encrypted(url),
                                              .most_seconds = STS_SECONDS,
                                              .remedy = "Check the network, and AWS_ENDPOINT_URL_STS."}));
    CLEANUP(s3_document_deinit) struct s3_document document = {0};
    s3_document_parse(fetch->reply.body.items, fetch->reply.body.count, &document);
    if (fetch->reply.status != 200 || !s3_document_is(&document, "AssumeRoleWithWebIdentityResponse"))
        return explain_sts_refusal(&fetch->reply, &document, token);
    return take_credentials(fetch, &document.issued);
}

static struct error *fetch_from_process(struct fetch *fetch)
{
    CLEANUP(buffer_deinit) struct buffer output = {0};
    TRY(s3_process_run(fetch->source->command, &output));
    return take_json(fetch, &output);
}

static struct error *fetch_from_container(struct fetch *fetch)
{
    const struct role_options *role = &fetch->options->role;
    AUTO_FREE char *url = NULL, *token = NULL;
    TRY(s3_container_url(role->container_path, role->container_url, &url));
    if (role->container_token_file)
        TRY(s3_profile_read_token(role->container_token_file, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &token));
    else
        token = s3_trimmed_copy(role->container_token);
    if (token)
        TRY(add_token_header(fetch, "authorization", token));
    TRY(ask(fetch, (struct http_request){.method = "GET",
                                         .url = url,
                                         .reach = s3_url_is_encrypted(url) ? REACH_SERVICES : REACH_CONTAINER,
                                         .avoids_proxy = true,
                                         .most_seconds = CONTAINER_SECONDS,
                                         .remedy = "On EKS, check that the Pod Identity Agent runs on this node."}));
    return take_json(fetch, &fetch->reply.body);
}

/* `answer` may be NULL. */
static struct error *ask_instance(struct fetch *fetch, const char *method, const char *path, char **answer)
{
    const struct role_options *role = &fetch->options->role;
    AUTO_FREE char *url = NULL;
    TRY(s3_instance_url(role->instance_endpoint, role->instance_endpoint_mode, path, &url));
    struct payload nothing = {.bytes = (const uint8_t *)""};
    TRY(ask(fetch, (struct http_request){.method = method,
                                         .url = url,
                                         .payload = strcmp(method, "PUT") == 0 ? &nothing : NULL,
                                         .reach = REACH_ALL,
                                         .avoids_proxy = true,
                                         .most_seconds = INSTANCE_SECONDS,
                                         .remedy = "A container needs an instance whose metadata hop limit is 2."}));
    if (!answer)
        return NULL;
    *answer = s3_trimmed_copy(buffer_as_string(&fetch->reply.body));
    return *answer ? NULL : error_new("its answer is empty");
}

/* IMDSv2 only: nothing is asked without a session's token. */
static struct error *fetch_from_instance(struct fetch *fetch)
{
    AUTO_FREE char *token = NULL, *name = NULL;
    VECTOR_PUSH(&fetch->headers, string_copy("x-aws-ec2-metadata-token-ttl-seconds: 60"));
    TRY(ask_instance(fetch, "PUT", "latest/api/token", &token));
    free(fetch->headers.items[--fetch->headers.count]);
    TRY(add_token_header(fetch, "x-aws-ec2-metadata-token", token));
    struct error *error = ask_instance(fetch, "GET", ROLES_PATH, &name);
    if (error)
        return fetch->reply.status == 404 ? error_detail(error, "Give the instance a role.") : error;
    /* These are all the characters of a role's name. */
    if (name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+=,.@_-")])
        return error_new("its answer is not a role's name");
    AUTO_FREE char *path = string_format(ROLES_PATH "%s", name);
    TRY(ask_instance(fetch, "GET", path, NULL));
    return take_json(fetch, &fetch->reply.body);
}

static struct error *fetch_from_source(struct fetch *fetch)
{
    if (fetch->source->kind == SOURCE_WEB_IDENTITY)
        return error_context(fetch_by_web_identity(fetch), "no credentials from the web identity");
    if (fetch->source->kind == SOURCE_PROCESS)
        return error_context(fetch_from_process(fetch), "no credentials from credential_process");
    if (fetch->source->kind == SOURCE_INSTANCE)
        return error_context(fetch_from_instance(fetch), "no credentials from the instance's metadata service");
    return error_context(fetch_from_container(fetch), "no credentials from the container's endpoint");
}

struct error *s3_role_fetch(const struct s3_source *source, const struct store_options *options, const char *region,
                            struct s3_credentials *credentials, bool *may_pass)
{
    struct fetch fetch = {.source = source, .options = options, .region = region, .credentials = credentials};
    struct error *error = fetch_from_source(&fetch);
    *may_pass = fetch.reply.may_pass;
    string_vector_deinit(&fetch.headers);
    http_reply_deinit(&fetch.reply);
    return error;
}
