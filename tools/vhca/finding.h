/* SPDX-License-Identifier: GPL-2.0 */
/* One finding of the checker, as a report for people and as JSON. */
#ifndef VHCA_TOOL_FINDING_H
#define VHCA_TOOL_FINDING_H

#include <stdint.h>
#include <stdio.h>

#include "record.h"
#include "rules.h"

struct finding {
	struct finding *next;
	/* Of the run that it is from. */
	uint32_t seed;
	unsigned long long count;
	struct record record;
};

/* With its own copy of @record's strings. It lasts as long as the program. */
struct finding *finding_create(const struct record *record, uint32_t seed);

const char *finding_name(const struct finding *finding);
enum class finding_class(const struct finding *finding);

/* On stderr, and in one write, so that the program's output cannot come between its lines. */
void finding_report(const struct finding *finding);
struct json_object *finding_to_json(const struct finding *finding);

#endif /* VHCA_TOOL_FINDING_H */
