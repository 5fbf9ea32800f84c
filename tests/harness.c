// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

#define MAX_CLEANUPS 64
#define EXIT_USAGE 2

struct cleanup {
	union {
		char arg[TEST_CLEANUP_ARG_MAX];
		max_align_t alignment;
	};
	void (*hook)(const void *arg);
};

/* Shared with the test's processes, so that it outlives a crash. */
static struct report {
	bool failed;
	char current_case[200];
	unsigned int cleanup_count;
	struct cleanup cleanups[MAX_CLEANUPS];
} *report;

static struct test *tests;
static const struct test *running;
static sigset_t awaited_signals;
static bool interrupted, stock;

static __noreturn void die(const char *what)
{
	perror(what);
	exit(EXIT_USAGE);
}

static bool comes_after(const struct test *a, const struct test *b)
{
	int order = strcmp(a->file, b->file);

	return order ? order > 0 : a->line > b->line;
}

static void enlist(struct test *test)
{
	struct test **link = &tests;

	while (*link && !comes_after(*link, test))
		link = &(*link)->next;
	test->next = *link;
	*link = test;
}

void test_register(const struct test *test, const struct test_variant *variants, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct test *copy = malloc(sizeof(*copy));
		char *name;

		if (!copy || asprintf(&name, "%s%s", test->name, variants[i].suffix) < 0)
			die(test->name);
		*copy = *test;
		copy->name = name;
		copy->variant = variants[i].number;
		enlist(copy);
	}
}

int test_variant(void)
{
	return running->variant;
}

bool test_is_stock(void)
{
	return stock;
}

double test_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

void test_note(const char *fmt, ...)
{
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	printf("# %s\n", text);
}

void test_case(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(report->current_case, sizeof(report->current_case), fmt, args);
	va_end(args);
}

void test_cleanup(void (*hook)(const void *arg), const void *arg, size_t size)
{
	struct cleanup *cleanup = &report->cleanups[report->cleanup_count];

	ASSERT_LT(report->cleanup_count, MAX_CLEANUPS);
	ASSERT_LE(size, sizeof(cleanup->arg));
	if (size)
		memcpy(cleanup->arg, arg, size);
	cleanup->hook = hook;
	report->cleanup_count++;
}

void test_fail(const char *where, const char *fmt, ...)
{
	char text[1024];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	test_note("%s: %s", where, text);
	report->failed = true;
	_exit(EXIT_FAILURE);
}

void test_fail_compare(const char *where, const char *text, long long left, long long right)
{
	test_fail(where, "expected %s, but left is %lld (%#llx) and right is %lld (%#llx)",
		  text, left, left, right, right);
}

void test_compare_bytes(const char *where, const char *text,
			const void *left, const void *right, size_t size)
{
	const unsigned char *a = left, *b = right;
	size_t i = 0;

	if (!size || !memcmp(a, b, size))
		return;
	while (i < size - 1 && a[i] == b[i])
		i++;
	test_fail(where, "expected %s, but byte %zu of %zu is 0x%02x and 0x%02x",
		  text, i, size, a[i], b[i]);
}

void test_compare_strings(const char *where, const char *text,
			  const char *left, const char *right)
{
	if (strcmp(left, right))
		test_fail(where, "expected %s, but they are \"%s\" and \"%s\"", text, left, right);
}

/* Leaves the child unreaped, so that its id still names its process group. */
static bool has_ended(pid_t child)
{
	siginfo_t info = {};

	if (waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT))
		die("waitid");
	return info.si_pid == child;
}

static bool await_end(pid_t child, unsigned int seconds)
{
	double deadline = test_now() + seconds;

	while (!has_ended(child)) {
		struct timespec tick = { .tv_sec = 1 };
		int signo = sigtimedwait(&awaited_signals, NULL, &tick);

		if (signo > 0 && signo != SIGCHLD) {
			test_note("interrupted");
			interrupted = true;
			return false;
		}
		if (test_now() > deadline) {
			test_note("still running after %u s", seconds);
			return false;
		}
	}
	return true;
}

/* Run @body in a new process group, and leave nothing of that group behind. */
static void run_isolated(void (*body)(void), unsigned int seconds)
{
	pid_t child = fork();
	bool ended;
	int status;

	if (child < 0)
		die("fork");
	setpgid(child, child);
	if (!child) {
		sigprocmask(SIG_UNBLOCK, &awaited_signals, NULL);
		body();
		/* Not _exit(): leak checkers and coverage counters run at exit. */
		exit(EXIT_SUCCESS);
	}

	ended = await_end(child, seconds);
	kill(-child, SIGKILL);
	if (waitpid(child, &status, 0) < 0)
		die("waitpid");

	if (ended && WIFSIGNALED(status))
		test_note("killed by signal: %s", strsignal(WTERMSIG(status)));
	else if (ended && status && !report->failed)
		test_note("exited with status %d", WEXITSTATUS(status));
	if (!ended || status)
		report->failed = true;
}

static void run_last_cleanup(void)
{
	struct cleanup *cleanup = &report->cleanups[report->cleanup_count - 1];

	cleanup->hook(cleanup->arg);
}

static bool run_test(const struct test *test)
{
	double start = test_now();

	memset(report, 0, sizeof(*report));
	running = test;
	run_isolated(test->run, test->seconds);
	if (report->failed && report->current_case[0])
		test_note("in case: %s", report->current_case);
	for (; report->cleanup_count; report->cleanup_count--)
		run_isolated(run_last_cleanup, TEST_DEFAULT_SECONDS);

	printf("%s %s (%.2f s)\n", report->failed ? "not ok" : "ok", test->name,
	       test_now() - start);
	return !report->failed;
}

static bool applies(const struct test *test)
{
	return test->library != (stock ? TEST_LIBRARY_PRESENT : TEST_LIBRARY_ABSENT);
}

static bool is_selected(const struct test *test, char **patterns)
{
	if (!applies(test))
		return false;
	if (!*patterns)
		return true;
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, test->name, 0))
			return true;
	return false;
}

static bool matches_a_test(const char *pattern)
{
	for (const struct test *test = tests; test; test = test->next)
		if (applies(test) && !fnmatch(pattern, test->name, 0))
			return true;
	return false;
}

static int list_tests(char **patterns)
{
	for (const struct test *test = tests; test; test = test->next)
		if (is_selected(test, patterns))
			puts(test->name);
	return EXIT_SUCCESS;
}

static int run_tests(char **patterns)
{
	unsigned int passed = 0, failed = 0;

	report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (report == MAP_FAILED)
		die("mmap");

	/* Taken synchronously, so that clean-up hooks run after ^C as well. */
	sigemptyset(&awaited_signals);
	sigaddset(&awaited_signals, SIGCHLD);
	sigaddset(&awaited_signals, SIGHUP);
	sigaddset(&awaited_signals, SIGINT);
	sigaddset(&awaited_signals, SIGPIPE);
	sigaddset(&awaited_signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &awaited_signals, NULL);

	for (const struct test *test = tests; test && !interrupted; test = test->next) {
		if (!is_selected(test, patterns))
			continue;
		if (run_test(test))
			passed++;
		else
			failed++;
	}
	test_note("%u passed, %u failed", passed, failed);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	bool list = false;
	int i;

	setvbuf(stdout, NULL, _IOLBF, 0);
	for (i = 1; i < argc && argv[i][0] == '-'; i++) {
		if (!strcmp(argv[i], "--list")) {
			list = true;
		} else if (!strcmp(argv[i], "--stock")) {
			stock = true;
		} else {
			fprintf(stderr, "usage: %s [--list] [--stock] [NAME|GLOB]...\n", argv[0]);
			return EXIT_USAGE;
		}
	}
	for (char **pattern = &argv[i]; *pattern; pattern++) {
		if (!matches_a_test(*pattern)) {
			fprintf(stderr, "%s: no test matches '%s'\n", argv[0], *pattern);
			return EXIT_USAGE;
		}
	}
	return list ? list_tests(&argv[i]) : run_tests(&argv[i]);
}
