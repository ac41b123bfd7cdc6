/*
 * What is known of the clock that dated a window. It is settled once, before the window is first sent, because the same
 * window must always give the same bytes.
 */
#pragma once

#include "fleet/store/store.h"

struct window_object;

/* All zeros is a clock that was right, or one that cannot be checked any more. */
struct clock_mark {
    uint32_t boot;      /* 0 once it is settled; until then it stands for the machine's boot */
    uint32_t boot_date; /* until then: the date that the window's clock gave to that boot */
    int32_t error;      /* from then on: the minutes by which the clock was ahead, or behind if negative */
};

/* For a window that ends now. It is settled if the store's clock is known. */
struct clock_mark clock_mark_now(const struct store *store);
/* Whether it is still to be settled. That cannot be done after another boot. */
bool clock_mark_is_open(struct clock_mark mark);
/* Leaves it open if the store's clock is not known. */
void clock_mark_settle(struct clock_mark *mark, const struct store *store);
/* As one number, for the name of a file. Any number below 2^32 is a clock that was right. */
uint64_t clock_mark_pack(struct clock_mark mark);
struct clock_mark clock_mark_unpack(uint64_t number);
/* If its mark has an error, writes that into the object, and dates it by the store's clock. Its key changes too. */
MUST_USE struct error *clock_mark_apply(struct window_object *object);
RETURNS_ERROR struct error *clock_mark_explain(struct clock_mark mark);
