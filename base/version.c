#include "base/version.h"

const char hotfeed_version[] = HOTFEED_VERSION;
