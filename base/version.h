#pragma once

extern const char hotfeed_version[];
