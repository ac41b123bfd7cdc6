#include "fleet/agent/members.h"

#include "base/clock.h"
#include "base/file.h"
#include "fleet/store/keys.h"

/* The kernel does not say when a process is moved. */
static const double trusted_seconds = 2;

static size_t number_group(struct members *members, const label_list *labels)
{
    label_list copy = {0};
    VECTOR_RESERVE(&copy, labels->count);
    VECTOR_EACH(label, labels)
        VECTOR_PUSH(&copy, (struct label){interner_string(&members->strings, label->name),
                                          interner_string(&members->strings, label->value)});
    size_t number = interner_add(&members->group_keys, copy.items, copy.count * sizeof *copy.items);
    if (number == members->groups.count)
        VECTOR_PUSH(&members->groups, copy);
    else
        VECTOR_DEINIT(&copy);
    return number;
}

static size_t group_of_listing(struct members *members, const char *listing)
{
    AUTO_VECTOR label_list labels = {0};
    labels_set_all(&labels, members->common);
    labels_add_cgroup(&labels, listing, &members->strings);
    if (members->pods) {
        const struct listed_pod *pod = pod_list_find(members->pods, key_label(&labels, "pod"));
        if (!pod)
            return NO_GROUP;
        labels_set_all(&labels, &pod->labels);
    }
    return number_group(members, &labels);
}

size_t members_group_of(struct members *members, int32_t pid)
{
    if (!members->proc)
        return members->groups.count ? 0 : number_group(members, members->common);
    bool is_known = MAP_FIND(&members->by_pid, (uint32_t)pid, 0);
    struct member *member = MAP_PUT(&members->by_pid, (uint32_t)pid, 0);
    double now = seconds_now();
    if (member->read_time > 0 && now < member->read_time + trusted_seconds)
        return member->group;
    member->read_time = now;
    AUTO_FREE char *path = string_format("%s/%d/cgroup", members->proc, pid);
    CLEANUP(buffer_deinit) struct buffer listing = {0};
    file_try_read(path, &listing);
    if (listing.count || !is_known)
        member->group = group_of_listing(members, buffer_as_string(&listing));
    return member->group;
}

void members_note_fork(struct members *members, int32_t pid, int32_t parent)
{
    if (!members->proc || pid == parent)
        return;
    size_t group = members_group_of(members, parent);
    struct member *child = MAP_PUT(&members->by_pid, (uint32_t)pid, 0);
    child->group = group;
    child->read_time = 0;
}

void members_forget(struct members *members, bool (*is_gone)(void *context, int32_t pid), void *context)
{
    struct members kept = {.common = members->common, .proc = members->proc, .pods = members->pods};
    VECTOR_EACH(member, &members->by_pid) {
        if (is_gone(context, (int32_t)member->pid))
            continue;
        size_t group =
            member->group == NO_GROUP ? NO_GROUP : number_group(&kept, &members->groups.items[member->group]);
        MAP_PUT(&kept.by_pid, member->pid, 0)->group = group;
    }
    members_clear(members);
    *members = kept;
}

void members_clear(struct members *members)
{
    VECTOR_EACH(labels, &members->groups)
        VECTOR_DEINIT(labels);
    VECTOR_DEINIT(&members->groups);
    MAP_DEINIT(&members->by_pid);
    interner_deinit(&members->strings);
    interner_deinit(&members->group_keys);
    *members = (struct members){.common = members->common, .proc = members->proc, .pods = members->pods};
}
