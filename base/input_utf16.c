/* UTF-16 with a byte order mark, as Windows shells write redirected output, to UTF-8. */
#include "base/input_filter.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

enum {
    LONGEST_CHARACTER = 4
};

struct utf16 {
    struct input_filter filter;
    iconv_t converter;
    int open_failure; /* an errno, or 0 */
};

static struct error *transcode(struct input_filter *filter, uint8_t *bytes, size_t room, size_t *size)
{
    struct utf16 *self = (struct utf16 *)filter;
    if (self->open_failure)
        return error_from_errno(self->open_failure, "cannot convert %s from UTF-16", input_name(filter->source));
    struct byte_span span;
    TRY(input_peek(filter->source, LONGEST_CHARACTER, &span));
    char *from = (char *)span.bytes, *to = (char *)bytes;
    size_t left = span.size;
    bool is_invalid = iconv(self->converter, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ;
    input_advance(filter->source, span.size - left);
    *size = (size_t)(to - (char *)bytes);
    filter->cut = *size == 0 && left > 0;
    if (is_invalid)
        return error_detail(error_new("%s is not valid UTF-16", input_name(filter->source)), "Save it as UTF-8.");
    return NULL;
}

static void release(struct input_filter *filter)
{
    struct utf16 *self = (struct utf16 *)filter;
    if (!self->open_failure)
        iconv_close(self->converter);
}

struct input_filter *input_filter_utf16(struct byte_span start)
{
    if (start.size < 2 || (memcmp(start.bytes, "\xff\xfe", 2) != 0 && memcmp(start.bytes, "\xfe\xff", 2) != 0))
        return NULL;
    struct utf16 *self = NEW(struct utf16);
    self->filter = (struct input_filter){.read = transcode, .release = release};
    self->converter = iconv_open("UTF-8", start.bytes[0] == 0xff ? "UTF-16LE" : "UTF-16BE");
    self->open_failure = (intptr_t)self->converter == -1 ? errno : 0;
    return &self->filter;
}
