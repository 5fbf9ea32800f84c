/* SPDX-License-Identifier: GPL-2.0 */
/* A finding's record in sentences, and sentences in 80 columns. */
#ifndef VHCA_TOOL_PROSE_H
#define VHCA_TOOL_PROSE_H

#include <stdio.h>

#include "record.h"

/* The strings last as long as the program. */
struct prose {
	const char *message;
	const char *rule;
	const char *cure;
};

struct prose prose_of(const struct record *record);

/* A paragraph, with @label in its margin. */
void prose_print(FILE *out, const char *label, const char *text);

#endif /* VHCA_TOOL_PROSE_H */
