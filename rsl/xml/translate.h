/* A JSDL or GT4 document as RSL. */
#ifndef RSL_XML_TRANSLATE_H
#define RSL_XML_TRANSLATE_H

#include "common/util/error.h"

#include <stddef.h>

/* `bytes` has a NUL after its `size`, and messages call it `name`. Returns RSL, to free; or nullptr
 * with `err` pointing into the document, whose line ends may then have been changed. */
char *translate_xml(const char *name, char *bytes, size_t size, struct error *err);

#endif
