/* console.h: the sinks that keep nothing: 'print' shows its rows, and 'blackhole' drops them. */
#ifndef WEIR_CONSOLE_H
#define WEIR_CONSOLE_H

#include "connectors/connector.h"

extern const weir_connector weir_print_connector, weir_blackhole_connector;

/* "+I", "-U", "+U" or "-D". */
const char *weir_row_kind_sign(uint8_t kind);

#endif
