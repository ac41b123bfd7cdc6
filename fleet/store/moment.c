#include "fleet/store/moment.h"

#include "fleet/store/keys.h"

#include <string.h>
#include <time.h>

#define DIGITS "0123456789"

/* Takes one of the separators, if any are given, and then exactly so many digits. */
static bool take_field(const char **text, const char *separators, size_t digits, int *value)
{
    const char *start = *text + (*separators != 0);
    if ((*separators && !strspn(*text, separators)) || strspn(start, DIGITS) != digits)
        return false;
    *value = (int)strtol(start, NULL, 10);
    *text = start + digits;
    return true;
}

static bool parse_zone(const char *text, int64_t *seconds_east)
{
    if (!*text || strcmp(text, "Z") == 0 || strcmp(text, "z") == 0)
        return true;
    int sign = *text == '-' ? -1 : 1, hours, minutes;
    if (!take_field(&text, "+-", 2, &hours) || !take_field(&text, ":", 2, &minutes) || *text)
        return false;
    *seconds_east = (int64_t)sign * (hours * 3600 + minutes * 60);
    return hours < 24 && minutes < 60;
}

static bool parse_date(const char *text, uint64_t *moment)
{
    struct tm given = {0};
    if (!take_field(&text, "", 4, &given.tm_year) || !take_field(&text, "-", 2, &given.tm_mon) ||
        !take_field(&text, "-", 2, &given.tm_mday))
        return false;
    if (*text && (!take_field(&text, "Tt ", 2, &given.tm_hour) || !take_field(&text, ":", 2, &given.tm_min)))
        return false;
    uint64_t fraction = 0;
    if (take_field(&text, ":", 2, &given.tm_sec) && *text == '.')
        for (uint64_t unit = SECOND_NS / 10; strspn(++text, DIGITS); unit /= 10)
            fraction += unit * (uint64_t)(*text - '0');
    given.tm_year -= 1900;
    given.tm_mon--;
    struct tm normal = given;
    int64_t seconds = timegm(&normal), seconds_east = 0;
    if (!parse_zone(text, &seconds_east) || normal.tm_mon != given.tm_mon || normal.tm_mday != given.tm_mday ||
        normal.tm_hour != given.tm_hour || normal.tm_min != given.tm_min)
        return false;
    *moment = add_saturating(multiply_saturating((uint64_t)MAX_OF(seconds - seconds_east, 0), SECOND_NS), fraction);
    return true;
}

struct error *moment_parse(const char *text, uint64_t now, uint64_t *moment)
{
    double age = 0;
    if (strcmp(text, "now") == 0 || text_to_seconds(text, &age))
        *moment = age * 1e9 < (double)now ? now - MIN_OF((uint64_t)(age * 1e9), now) : 0;
    else if (text[0] == '@' && text[1] && !text[1 + strspn(text + 1, DIGITS)])
        *moment = multiply_saturating(strtoull(text + 1, NULL, 10), SECOND_NS);
    else if (!parse_date(text, moment))
        return error_detail(error_new("'%s' is not a time", text),
                            "Give an age such as 7d or 1h30m, a UTC date such as 2026-03-01, a time such as "
                            "2026-03-01T12:00:00+01:00, or @SECONDS since 1970.");
    return NULL;
}

struct short_text moment_format(uint64_t moment)
{
    struct short_text result = {0};
    time_t seconds = (time_t)(moment / SECOND_NS);
    struct tm parts;
    strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts));
    return result;
}
