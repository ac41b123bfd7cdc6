/* Records without end: keeps a session on its target, cuts windows, and hands them to the uploader. */
#pragma once

#include "collect/session/session.h"
#include "fleet/agent/health.h"

struct agent;

enum {
    AGENT_DENSE_SECONDS = 30,
    AGENT_DENSE_FACTOR = 4,
};

/* Everything is borrowed. */
struct agent_options {
    struct session_options session; /* without a sink */
    const label_list *labels;       /* with `service` and `host` */
    double window;                  /* seconds */
    bool keeps_paths;
    bool steers; /* a fixed period of branches is not the user's, and may follow the target */
    struct upload_rules uploads;
    struct store *store;
    struct spool spool;
    const char *health_path, *pods_path; /* or NULL */
    string_vector *notes;                /* receives what has happened, for the log */
};

struct agent *agent_create(const struct agent_options *options);
MUST_USE struct error *agent_start(struct agent *agent);
/* Takes a fraction of a second. */
MUST_USE struct error *agent_step(struct agent *agent, bool *has_ended);
/* Flushes the open window, after a failure too. False as for uploader_finish(): then call only agent_end_command(). */
bool agent_finish(struct agent *agent);
const struct agent_health *agent_health(const struct agent *agent);
const struct session *agent_session(const struct agent *agent);
/* Ends the session, and the command if it still runs. */
void agent_end_command(struct agent *agent);
void agent_destroy(struct agent *agent);
