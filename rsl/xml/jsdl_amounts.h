/* JSDL's numbers: processes, CPUs, nodes, memory and time. */
#ifndef RSL_XML_JSDL_AMOUNTS_H
#define RSL_XML_JSDL_AMOUNTS_H

#include "rsl/xml/document.h"

/* Write the relations for the numbers in an application and its <Resources>, which may be nullptr.
 */
int jsdl_write_amounts(struct document *document, const xmlNode *application,
                       const xmlNode *resources);

/* Whether jsdl_write_amounts() reads this element. */
bool jsdl_is_amount(const xmlNode *node);

/* Refuse what such an element should not hold. */
int jsdl_check_amount(struct document *document, const xmlNode *node);

#endif
