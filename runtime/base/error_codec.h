/* error_codec.h: an outcome as bytes, for another process. */
#ifndef WEIR_ERROR_CODEC_H
#define WEIR_ERROR_CODEC_H

#include "runtime/base/bytes.h"

void weir_error_encode(const weir_error *outcome, weir_bytes *into);
void weir_error_decode(weir_reader *reader, weir_error *outcome);

#endif
