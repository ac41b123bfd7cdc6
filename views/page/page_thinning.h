/* Keeps a page small and quick, however large its inputs are. */
#pragma once

#include "views/page/page_model.h"

/*
 * Needs the samples in order of time, and keeps that. Of each run of neighbours in one lane, one is drawn by weight and
 * stands for all. So every lane keeps its exact total, in a store for each hour, and no function is favoured. Long
 * waits stay as they are.
 */
void page_thin(struct page_model *model, size_t most_samples);
