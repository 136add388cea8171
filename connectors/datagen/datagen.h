/* datagen.h: the 'datagen' source, which makes up rows. */
#ifndef WEIR_DATAGEN_H
#define WEIR_DATAGEN_H

#include "connectors/connector.h"

extern const weir_connector weir_datagen_connector;

#endif
