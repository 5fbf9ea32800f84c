// SPDX-License-Identifier: GPL-2.0
#include <signal.h>

#include "rig.h"

#define TEN "0123456789"

static void expect_error(struct daemon *daemon, const char *arguments, int status,
			 const char *text)
{
	const char *line;

	test_case("vhcad %s", arguments);
	daemon_spawn(daemon, arguments);
	line = daemon_line(daemon);
	if (strncmp(line, "vhcad: ", 7) || !strstr(line, text))
		FAIL("expected \"%s\" in: %s", text, line);
	ASSERT_STR_EQ(daemon_line(daemon), "");
	ASSERT_EQ(daemon_exit_status(daemon), status);
}

TEST(bad_arguments_get_one_line)
{
	static const struct {
		const char *arguments;
		int status;
		const char *text;
	} rows[] = {
		{ "", 2, "PATH" },
		{ "--colour a", 2, "--colour" },
		{ "a --memory", 2, "--memory" },
		{ "--memory 0 a", 2, "--memory takes" },
		{ "--memory 1T a", 2, "--memory takes" },
		{ "--memory -1G a", 2, "--memory takes" },
		{ "--memory 17179869185G a", 2, "--memory takes" },
		{ "--below-4g 5G a", 2, "--below-4g takes" },
		{ "--memory 16M --below-4g 32M a", 2, "--below-4g" },
		{ "--vectors 2 a", 2, "--vectors takes 3 to 66" },
		{ "--vectors 67 a", 2, "--vectors takes 3 to 66" },
		{ "--look-us soon a", 2, "--look-us takes" },
		{ "--look-us= a", 2, "--look-us takes" },
		{ "a missing/b", 1, "missing/b" },
		{ "a a", 1, "File exists" },
		{ "a " TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN TEN, 1, "too long" },
	};
	struct daemon daemon;

	daemon_make_directory(&daemon);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		expect_error(&daemon, rows[i].arguments, rows[i].status, rows[i].text);
		ASSERT_EQ(daemon_files(&daemon), 0);
	}
}

TEST(a_second_daemon_leaves_the_files_of_the_first)
{
	struct daemon first, second;
	struct guest *a = daemon_start(&first, 2, ""), *b = a + 1;

	second = first;
	expect_error(&second, "new 1", 1, "File exists");
	ASSERT_EQ(daemon_files(&first), 4);
	guests_connect(a, b, false);
	guests_check(a, b);
	daemon_end(&first);
}

TEST(a_signal_ends_it_in_mid_traffic)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		struct daemon daemon;
		struct guest *a = daemon_start(&daemon, 2, ""), *b = a + 1;

		test_case("%s", strsignal(signals[i]));
		ASSERT_EQ(daemon_files(&daemon), 4);
		guests_connect(a, b, false);
		guests_stream(a, b);
		ASSERT_EQ(kill(daemon.pid, signals[i]), 0);
		ASSERT_EQ(daemon_exit_status(&daemon), 0);
		ASSERT_EQ(daemon_files(&daemon), 0);
	}
}
