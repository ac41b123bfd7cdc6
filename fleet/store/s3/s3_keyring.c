#include "fleet/store/s3/s3_keyring.h"

#include "base/clock.h"
#include "fleet/store/moment.h"
#include "fleet/store/s3/s3_role.h"

#include <errno.h>
#include <pthread.h>

#define LONGEST_MARGIN_NS (900 * SECOND_NS)
#define LONGEST_RETRY_PAUSE_NS (30 * SECOND_NS)
/* EC2 hands out expired credentials while it cannot get new ones, and Amazon's services then accept those. */
#define GRACE_NS (10 * SECOND_NS)

struct s3_keyring {
    const struct store_options *options;
    const char *region;
    pthread_mutex_t lock; /* over the rest, but never held while a role is asked */
    pthread_cond_t renewal_ended;
    struct s3_source source; /* stays as it is during a renewal */
    struct s3_credentials credentials;
    uint64_t renewal_time, end_time; /* of a role's credentials */
    bool is_renewing, has_told;      /* the latter since the last renewal that worked */
    struct warnings warnings;
};

struct s3_keyring *s3_keyring_create(const struct store_options *options, const char *region)
{
    struct s3_keyring *keyring = NEW(struct s3_keyring);
    *keyring = (struct s3_keyring){.options = options,
                                   .region = region,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .renewal_ended = PTHREAD_COND_INITIALIZER};
    return keyring;
}

static uint64_t wall_time(void)
{
    return clock_nanoseconds(CLOCK_REALTIME);
}

static void replace_credentials(struct s3_keyring *keyring, const struct s3_credentials *credentials)
{
    s3_credentials_deinit(&keyring->credentials);
    keyring->credentials = s3_credentials_copy(credentials);
}

/* While a file that is being replaced holds no keys, the last ones serve. */
static struct error *reread_settings(struct s3_keyring *keyring)
{
    struct s3_source found;
    struct error *error = s3_profile_choose_source(keyring->options, &found);
    if (keyring->credentials.access_key && (error || found.kind != SOURCE_KEYS)) {
        s3_source_deinit(&found);
        error_destroy(error);
        return NULL;
    }
    s3_source_deinit(&keyring->source);
    keyring->source = found;
    if (!error)
        replace_credentials(keyring, &found.keys);
    return error;
}

static void take_renewed(struct s3_keyring *keyring, const struct s3_credentials *renewed, uint64_t now)
{
    replace_credentials(keyring, renewed);
    keyring->credentials.is_of_role = true;
    keyring->has_told = false;
    keyring->end_time = !renewed->expiry ? UINT64_MAX : renewed->expiry > now ? renewed->expiry : now + GRACE_NS;
    keyring->renewal_time = keyring->end_time - MIN_OF((keyring->end_time - now) / 2, LONGEST_MARGIN_NS);
}

static void note_failure(struct s3_keyring *keyring, struct error *error)
{
    if (keyring->has_told) {
        error_destroy(error);
        return;
    }
    keyring->has_told = true;
    if (keyring->end_time != UINT64_MAX)
        error_detail(error, "The present ones serve until %s, and renewing is tried again meanwhile.",
                     moment_format(keyring->end_time).text);
    warnings_add(&keyring->warnings, error_context(error, "cannot renew the credentials"));
}

static struct error *renew(struct s3_keyring *keyring, bool *may_pass)
{
    CLEANUP(s3_credentials_deinit) struct s3_credentials renewed = {0};
    keyring->is_renewing = true;
    pthread_mutex_unlock(&keyring->lock);
    struct error *error = s3_role_fetch(&keyring->source, keyring->options, keyring->region, &renewed, may_pass);
    pthread_mutex_lock(&keyring->lock);
    keyring->is_renewing = false;
    pthread_cond_broadcast(&keyring->renewal_ended);
    uint64_t now = wall_time();
    if (!error)
        take_renewed(keyring, &renewed, now);
    if (!error || now >= keyring->end_time)
        return error;
    keyring->renewal_time = now + MIN_OF((keyring->end_time - now) / 4, LONGEST_RETRY_PAUSE_NS);
    note_failure(keyring, error);
    return NULL;
}

/* One thread renews. The others wait for it only if they have nothing to go on with. */
static struct error *bring_up_to_date(struct s3_keyring *keyring, bool *may_pass)
{
    while (keyring->is_renewing && (!keyring->renewal_time || wall_time() >= keyring->end_time))
        pthread_cond_wait(&keyring->renewal_ended, &keyring->lock);
    if (!keyring->credentials.is_of_role)
        TRY(reread_settings(keyring));
    if (keyring->source.kind == SOURCE_KEYS || keyring->is_renewing || wall_time() < keyring->renewal_time)
        return NULL;
    return renew(keyring, may_pass);
}

struct error *s3_keyring_get(struct s3_keyring *keyring, struct s3_credentials *credentials, bool *may_pass)
{
    *may_pass = false;
    pthread_mutex_lock(&keyring->lock);
    struct error *error = bring_up_to_date(keyring, may_pass);
    *credentials = error ? (struct s3_credentials){0} : s3_credentials_copy(&keyring->credentials);
    pthread_mutex_unlock(&keyring->lock);
    /* It must not pass for a missing or forbidden object. */
    if (error)
        error->system_code = ENOKEY;
    return error;
}

void s3_keyring_doubt(struct s3_keyring *keyring, const struct s3_credentials *used, bool have_expired)
{
    pthread_mutex_lock(&keyring->lock);
    if (s3_credentials_equal(&keyring->credentials, used)) {
        keyring->renewal_time = 0;
        if (have_expired)
            keyring->end_time = 0;
    }
    pthread_mutex_unlock(&keyring->lock);
}

void s3_keyring_take_warnings(struct s3_keyring *keyring, struct warnings *warnings)
{
    pthread_mutex_lock(&keyring->lock);
    warnings_absorb(warnings, &keyring->warnings);
    pthread_mutex_unlock(&keyring->lock);
}

void s3_keyring_destroy(struct s3_keyring *keyring)
{
    warnings_deinit(&keyring->warnings);
    s3_source_deinit(&keyring->source);
    s3_credentials_deinit(&keyring->credentials);
    pthread_cond_destroy(&keyring->renewal_ended);
    pthread_mutex_destroy(&keyring->lock);
    free(keyring);
}
