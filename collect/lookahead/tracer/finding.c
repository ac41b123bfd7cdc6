#include "collect/lookahead/tracer/finding.h"

void place_deinit(struct place *place)
{
    u64_vector_deinit(&place->frames);
    free(place->stack);
    place->stack = NULL;
}

void finding_drop_trace(struct finding *finding, enum untraced_cause cause)
{
    if (finding->trace)
        place_deinit(&finding->trace->end);
    free(finding->trace);
    finding->trace = NULL;
    finding->cause = cause;
}

void finding_deinit(struct finding *finding)
{
    place_deinit(&finding->start);
    finding_drop_trace(finding, UNTRACED_NONE);
}

void finding_vector_deinit(finding_vector *findings)
{
    VECTOR_EACH(finding, findings)
        finding_deinit(finding);
    VECTOR_DEINIT(findings);
}
