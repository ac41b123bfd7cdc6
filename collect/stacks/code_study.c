#include "collect/stacks/code_study.h"

#include "base/clock.h"
#include "base/map.h"
#include "binary/unwind/frame_growth.h"
#include "binary/unwind/hotspot.h"
#include "collect/stacks/page_cache.h"

enum {
    MOST_ANSWERS = 1 << 16
};

/* Generated code is freed, and its place is used again. */
#define ANSWER_LIFE SECOND_NS

enum question {
    ASK_INTERRUPTED = FRAME_INTERRUPTED,
    ASK_CALLING = FRAME_CALLING,
    ASK_MAY_FOLLOW_CALL,
    ASK_FRAME_POINTER,
    QUESTION_COUNT,
};

struct answer {
    uint64_t address, process_and_question;
    uint64_t expiry;
    union {
        struct frame_shape shape;
        struct frame_growth growth;
        bool may_follow_call;
    };
};

struct studied_process {
    uint64_t pid, unused_key;
    uint64_t serial;
    uint64_t next_search; /* the time at which to look for a JVM again */
    struct hotspot *jvm;
    bool omits_frame_pointers; /* in some of its generated code */
};

struct code_study {
    struct unwind_code interface;
    jvm_finder *find_jvm;
    void *context;
    struct page_cache *pages;
    MAP(struct studied_process) processes;
    MAP(struct answer) answers;
    uint64_t serials;

    /* Of the sample. */
    int32_t pid, tid;
    uint64_t time;
    struct studied_process *process; /* NULL until a question is asked */
    struct memory_reader memory;
};

/* Returns whether the answer is to be worked out. */
static bool look_up(struct code_study *study, uint64_t address, enum question question, struct answer **answer)
{
    if (!study->process) {
        study->process = MAP_PUT(&study->processes, (uint32_t)study->pid, 0);
        if (!study->process->serial)
            study->process->serial = ++study->serials;
        study->memory = page_cache_reader(study->pages, study->process->serial, study->pid, study->tid, study->time);
    }
    if (study->answers.count >= MOST_ANSWERS)
        MAP_DEINIT(&study->answers);
    *answer = MAP_PUT(&study->answers, address, study->process->serial * QUESTION_COUNT + question);
    if ((*answer)->expiry > study->time)
        return false;
    (*answer)->expiry = study->time + ANSWER_LIFE;
    return true;
}

static void look_for_jvm(struct code_study *study)
{
    struct studied_process *process = study->process;
    struct jvm_library library;
    if (process->jvm || study->time < process->next_search || !study->find_jvm(study->context, &library))
        return;
    process->next_search = study->time + ANSWER_LIFE;
    process->omits_frame_pointers = true;
    process->jvm = hotspot_create(library.descriptor, library.offset, library.address, study->memory);
    close_descriptor_at(&library.descriptor);
}

static struct frame_shape work_out_shape(struct code_study *study, uint64_t address, enum frame_moment moment,
                                         bool is_generated)
{
    struct studied_process *process = study->process;
    if (is_generated)
        look_for_jvm(study);
    struct frame_shape shape = is_generated && process->jvm
                                   ? hotspot_shape(process->jvm, study->memory, address, moment)
                                   : frame_shape_trace(study->memory, address, moment);
    process->omits_frame_pointers |=
        is_generated && moment == FRAME_CALLING && shape.kind == FRAME_SIZED && shape.saved_frame == FRAME_POINTER_KEPT;
    return shape;
}

static struct frame_shape shape_at(void *context, uint64_t address, enum frame_moment moment, bool is_generated)
{
    struct code_study *study = context;
    struct answer *answer;
    if (look_up(study, address, (enum question)moment, &answer))
        answer->shape = work_out_shape(study, address, moment, is_generated);
    struct frame_shape shape = answer->shape;
    shape.is_strict = is_generated && study->process->omits_frame_pointers;
    return shape;
}

static bool may_be_after_call(void *context, uint64_t address)
{
    struct code_study *study = context;
    struct answer *answer;
    if (look_up(study, address, ASK_MAY_FOLLOW_CALL, &answer))
        answer->may_follow_call = may_follow_call(study->memory, address);
    return answer->may_follow_call;
}

static struct frame_growth growth_at(void *context, struct unwind_table *table, uint64_t bias, uint64_t address)
{
    struct code_study *study = context;
    struct answer *answer;
    if (look_up(study, address, ASK_FRAME_POINTER, &answer))
        answer->growth = frame_growth_since_prologue(study->memory, table, bias, address);
    return answer->growth;
}

struct code_study *code_study_create(jvm_finder *find_jvm, void *context)
{
    struct code_study *study = NEW(struct code_study);
    study->interface = (struct unwind_code){shape_at, may_be_after_call, growth_at, study};
    study->find_jvm = find_jvm;
    study->context = context;
    study->pages = page_cache_create();
    return study;
}

const struct unwind_code *code_study_begin(struct code_study *study, const struct sample *sample, uint64_t time)
{
    study->pid = sample->pid;
    study->tid = sample->tid;
    study->time = time;
    study->process = NULL;
    return &study->interface;
}

void code_study_forget(struct code_study *study, int32_t pid)
{
    struct studied_process *process = MAP_FIND(&study->processes, (uint32_t)pid, 0);
    if (!process)
        return;
    hotspot_destroy(process->jvm);
    MAP_REMOVE(&study->processes, (uint32_t)pid, 0);
}

void code_study_destroy(struct code_study *study)
{
    VECTOR_EACH(process, &study->processes)
        hotspot_destroy(process->jvm);
    MAP_DEINIT(&study->processes);
    MAP_DEINIT(&study->answers);
    page_cache_destroy(study->pages);
    free(study);
}
