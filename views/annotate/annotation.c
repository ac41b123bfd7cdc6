#include "views/annotate/annotation.h"

void annotation_deinit(struct annotation *annotation)
{
    VECTOR_EACH(function, &annotation->functions)
        VECTOR_DEINIT(&function->instructions);
    VECTOR_DEINIT(&annotation->functions);
    VECTOR_DEINIT(&annotation->notes);
    VECTOR_DEINIT(&annotation->items);
    interner_deinit(&annotation->storage);
}
