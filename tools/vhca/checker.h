/* SPDX-License-Identifier: GPL-2.0 */
/* A device's checker, through the file "check", and what it has found in all runs so far. */
#ifndef VHCA_TOOL_CHECKER_H
#define VHCA_TOOL_CHECKER_H

#include "finding.h"

struct policy {
	bool ignores[RULES];	/* by the index in rules[] */
	bool hazards_fail;
	bool traps;
};

struct checker {
	const char *device;
	const char *dir;
	const struct policy *policy;
	int fd;
	uint32_t seed;
	unsigned int runs;
	/* Oldest first, without those ignored. */
	struct finding *findings;
	/* The link to the first of this run. */
	struct finding **current;
	unsigned long long lost;
	/* A finding that fails the check, or the loss of any. */
	bool has_failed;
	/* The device is gone, and the user has been told. */
	bool is_broken;
};

/* The device is ours until this process ends, in whatever way. */
void checker_open(struct checker *checker, const char *device, const struct policy *policy);

void checker_start(struct checker *checker, uint32_t seed);
/* These two report each new finding. */
void checker_poll(struct checker *checker);
void checker_stop(struct checker *checker);

#endif /* VHCA_TOOL_CHECKER_H */
