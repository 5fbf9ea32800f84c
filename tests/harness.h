/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A small test runner. Link harness.c, which has main(), with files of TEST()s.
 *
 * Each test runs in a process of its own, under a time limit, so it need not
 * free what it allocates and cannot disturb the next one. The first assertion
 * that fails, in any of its threads or child processes, fails the test.
 */
#ifndef VHCA_TESTS_HARNESS_H
#define VHCA_TESTS_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#endif
#define TEST_ATTRIBUTE(attribute) __attribute__((attribute))
#ifndef __printf
#define __printf(fmt, args) TEST_ATTRIBUTE(__format__(__printf__, fmt, args))
#endif
#ifndef __noreturn
#define __noreturn TEST_ATTRIBUTE(__noreturn__)
#endif

#define TEST_DEFAULT_SECONDS 60

/* A run with --stock is one in which libibverbs has its stock provider alone, and no libvhca. */
enum test_library {
	TEST_LIBRARY_OPTIONAL,
	TEST_LIBRARY_PRESENT,
	TEST_LIBRARY_ABSENT,
};

struct test {
	const char *name;
	void (*run)(void);
	unsigned int seconds;
	const char *file;
	int line;
	enum test_library library;
	int variant;
	struct test *next;
};

/* One body can run as several tests, each with a suffix to its name. */
struct test_variant {
	const char *suffix;
	int number;
};

void test_register(const struct test *test, const struct test_variant *variants, size_t count);

/* The number of the variant that is running: 0 in a plain TEST(). */
int test_variant(void);

/* Whether this run has --stock. */
bool test_is_stock(void);

/*
 * Above the test @id, however it is defined: leave it and its variants out of
 * the runs with --stock, or out of those without.
 */
#define TEST_NEEDS_LIBRARY(id) static enum test_library test_library_##id = TEST_LIBRARY_PRESENT
#define TEST_NEEDS_STOCK(id) static enum test_library test_library_##id = TEST_LIBRARY_ABSENT

/* Define a test for each of the variants that follow. Each may take up to @limit seconds. */
#define TEST_VARIANTS(id, limit, ...)						\
	static void test_body_##id(void);					\
	static enum test_library test_library_##id;				\
	static __attribute__((constructor)) void test_register_##id(void)	\
	{									\
		const struct test_variant variants[] = { __VA_ARGS__ };		\
		const struct test test = {					\
			#id, test_body_##id, limit, __FILE__, __LINE__,		\
			test_library_##id, 0, NULL				\
		};								\
										\
		test_register(&test, variants, ARRAY_SIZE(variants));		\
	}									\
	static void test_body_##id(void)

/* For variants that share no name: have the TEST_BODY() @id run as @label. */
#define TEST_VARIANT(id, label, number, limit)					\
	static void test_body_##id(void);					\
	TEST_VARIANTS(label, limit, { "", number })				\
	{									\
		test_body_##id();						\
	}

#define TEST_BODY(id) static void test_body_##id(void)

#define TEST_WITH_LIMIT(id, limit) TEST_VARIANTS(id, limit, { "", 0 })
#define TEST(id) TEST_WITH_LIMIT(id, TEST_DEFAULT_SECONDS)

/* Print a "# ..." line, whatever the outcome. */
__printf(1, 2) void test_note(const char *fmt, ...);

/* Name the table row or seed in use. The latest name is shown on failure. */
__printf(1, 2) void test_case(const char *fmt, ...);

/*
 * Have @hook called when the test is over, even if it failed, crashed or hung;
 * hooks run in reverse order. The test's process is gone by then, so the hook
 * gets a copy of the @size bytes at @arg, which must not point to its memory.
 */
#define TEST_CLEANUP_ARG_MAX 256
void test_cleanup(void (*hook)(const void *arg), const void *arg, size_t size);

/* Seconds on the monotonic clock. */
double test_now(void);

__noreturn __printf(2, 3) void test_fail(const char *where, const char *fmt, ...);
__noreturn void test_fail_compare(const char *where, const char *text,
				  long long left, long long right);
void test_compare_bytes(const char *where, const char *text,
			const void *left, const void *right, size_t size);
void test_compare_strings(const char *where, const char *text,
			  const char *left, const char *right);

/* "file:line", for helpers that report a failure at their caller's line. */
#define TEST_QUOTE(text) #text
#define TEST_QUOTE_VALUE(macro) TEST_QUOTE(macro)
#define HERE (__FILE__ ":" TEST_QUOTE_VALUE(__LINE__))

#define FAIL(...) test_fail(HERE, __VA_ARGS__)

#define ASSERT(condition)							\
	do {									\
		if (!(condition))						\
			FAIL("expected %s", #condition);			\
	} while (0)

/* Integers of any type compare by value: -1 is less than UINT64_MAX. */
#define TEST_COMPARE(left, op, right, text)					\
	do {									\
		__int128 left_ = (left), right_ = (right);			\
										\
		if (!(left_ op right_))						\
			test_fail_compare(HERE, text, left_, right_);		\
	} while (0)

#define ASSERT_EQ(left, right) TEST_COMPARE(left, ==, right, #left " == " #right)
#define ASSERT_NE(left, right) TEST_COMPARE(left, !=, right, #left " != " #right)
#define ASSERT_LT(left, right) TEST_COMPARE(left, <, right, #left " < " #right)
#define ASSERT_LE(left, right) TEST_COMPARE(left, <=, right, #left " <= " #right)
#define ASSERT_GT(left, right) TEST_COMPARE(left, >, right, #left " > " #right)
#define ASSERT_GE(left, right) TEST_COMPARE(left, >=, right, #left " >= " #right)

#define ASSERT_MEM_EQ(left, right, size) \
	test_compare_bytes(HERE, #left " equal to " #right, left, right, size)
#define ASSERT_STR_EQ(left, right) \
	test_compare_strings(HERE, #left " equal to " #right, left, right)

#endif /* VHCA_TESTS_HARNESS_H */
