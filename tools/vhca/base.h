/* SPDX-License-Identifier: GPL-2.0 */
/* Messages, waiting and small files. A failure ends the program, with one line. */
#ifndef VHCA_TOOL_BASE_H
#define VHCA_TOOL_BASE_H

#include <stdbool.h>
#include <stddef.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define __noreturn __attribute__((noreturn))
#define __printf(fmt, args) __attribute__((format(printf, fmt, args)))

#define EXIT_USAGE 2
#define DIGITS "0123456789"

__printf(1, 2) void say(const char *fmt, ...);
__noreturn __printf(1, 2) void die(const char *fmt, ...);
/* Points to the help of @help_topic. */
__noreturn __printf(1, 2) void die_of_usage(const char *fmt, ...);
extern const char *help_topic;

/* Ends the program if @memory is NULL. */
void *allocated(void *memory);

/* These two strings last as long as the program. */
__printf(1, 2) const char *format(const char *fmt, ...);
/* With \xNN for quotes, backslashes, and all that is not printable ASCII. */
const char *printable(const char *text);

/* One or more, and nothing else. */
bool is_digits(const char *text);

/* One pause of a polling loop, whose @pauses start at 0. False once it is time to give up. */
bool keep_waiting(unsigned int *pauses);

bool exists(const char *path);
/* These two fail with errno set. */
bool read_line(const char *path, char *line, size_t size);
bool write_line(const char *path, const char *line);

#endif /* VHCA_TOOL_BASE_H */
