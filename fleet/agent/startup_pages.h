/* libcurl brings some thirty libraries, and most of their resident pages serve only to load and initialize them. */
#pragma once

/* Unmaps the pages that files can give again. Those that are still in use come back from the page cache. */
void startup_pages_release(void);
