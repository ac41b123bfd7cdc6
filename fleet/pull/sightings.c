#include "fleet/pull/sightings.h"

#include "fleet/store/clocks.h"
#include "fleet/store/moment.h"

#include <string.h>

/* Ties go by name, so that the order of reading does not matter. */
static bool is_before(struct sighting a, struct sighting b)
{
    return !b.host || (a.start != b.start ? a.start < b.start : strcmp(a.host, b.host) < 0);
}

static void add_to_build(struct sightings *all, struct build_sightings *build, struct sighting sighting,
                         bool is_confirmed)
{
    if (!sighting.host)
        return;
    sighting.host = interner_string(&all->hosts, sighting.host);
    build->last = MAX_OF(build->last, sighting.end);
    if (is_confirmed && is_before(sighting, build->confirmed))
        build->confirmed = sighting;
    bool is_other_host = sighting.host != build->first.host;
    if (is_before(sighting, build->first)) {
        build->second = is_other_host ? build->first : build->second;
        build->first = sighting;
    } else if (is_other_host && is_before(sighting, build->second)) {
        build->second = sighting;
    }
}

void sightings_add(struct sightings *all, const struct build_id *id, struct sighting sighting, bool is_confirmed)
{
    struct build_sightings *build = MAP_PUT(&all->builds, hash_bytes(id->bytes, id->size), 0);
    if (!build->first.host)
        build->id = build_id_format(id);
    add_to_build(all, build, sighting, is_confirmed);
}

void sightings_absorb(struct sightings *all, const struct sightings *other)
{
    VECTOR_EACH(more, &other->builds) {
        struct build_sightings *build = MAP_PUT(&all->builds, more->hash, 0);
        if (is_before(more->first, build->first))
            build->id = more->id;
        add_to_build(all, build, more->first, false);
        add_to_build(all, build, more->second, false);
        add_to_build(all, build, more->confirmed, true);
        build->last = MAX_OF(build->last, more->last);
    }
}

void sightings_settle(struct sightings *all, build_debuts *debuts, struct warnings *warnings)
{
    MAP_SORT(&all->builds);
    VECTOR_EACH(build, &all->builds) {
        struct sighting believed = build->second.host ? build->second : build->first;
        if (build->confirmed.host && (!build->second.host || build->confirmed.hour <= believed.hour))
            believed = build->confirmed;
        *MAP_PUT(debuts, build->hash, 0) = (struct build_debut){
            .hash = build->hash, .hour = believed.hour, .first = believed.start, .last = build->last, .id = build->id};
        if (!build->confirmed.host || !build->second.host || believed.host == build->first.host ||
            clock_is_confirmed(build->first.hour, believed.hour))
            continue;
        struct error *warning =
            error_new("the clock of host '%s' was behind, or its windows reached the store late", build->first.host);
        warnings_add(warnings,
                     error_detail(warning, "It alone dates build %.12s to %s. The build is taken to be from %s.",
                                  build->id.text, moment_format(build->first.hour).text,
                                  moment_format(believed.hour).text));
    }
}

void sightings_deinit(struct sightings *all)
{
    MAP_DEINIT(&all->builds);
    interner_deinit(&all->hosts);
}
