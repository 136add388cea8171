/* stores.h: the old path of that header, until its last users have moved. */
#include "runtime/job/monitor.h"
#include "runtime/job/stores.h"
