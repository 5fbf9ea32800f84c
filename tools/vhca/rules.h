/* SPDX-License-Identifier: GPL-2.0 */
/* The findings that there are, and the words for each. */
#ifndef VHCA_TOOL_RULES_H
#define VHCA_TOOL_RULES_H

/*
 * In a message, {KEY} stands for that field of the finding, and {KEY:NOUN} for
 * that many of NOUN.
 */
struct reason {
	const char *name;
	/* Goes on where the rule's message stops. */
	const char *message;
	/* These two replace the rule's, unless they are NULL. */
	const char *cure;
	const char *rule;
};

enum class { VIOLATION, HAZARD, NOTE, CLASSES };

struct rule {
	const char *name;
	enum class class;
	/* For --help. */
	const char *summary;
	const char *message;
	const char *rule;
	const char *cure;
	/* Up to one without a name; NULL if there are none. */
	const struct reason *reasons;
};

#define RULES 12

extern const struct rule rules[RULES];

/* These two return NULL for an unknown name. */
const struct rule *rule_find(const char *name);
const struct reason *rule_find_reason(const struct rule *rule, const char *name);

#endif /* VHCA_TOOL_RULES_H */
