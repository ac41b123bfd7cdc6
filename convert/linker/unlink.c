#include "convert/linker/unlink.h"

#include "convert/linker/stub_calls.h"
#include "convert/linker/unfold.h"

struct error *unlink_code(struct unlinked *code, struct folded *folded, const struct selection *selection, size_t jobs)
{
    stub_calls_resolve(code, selection);
    TRY(folded_find(folded, &code->hot, jobs));
    unfold(code, folded);
    return NULL;
}
