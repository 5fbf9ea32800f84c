# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# tests/harness.c, with tests of its own.

all_run_on --quick host

build_sample() {
	[ ! -e sample ] || return 0
	gcc -D_GNU_SOURCE -Wall -Wextra -Werror -I"$TOP/tests" -o sample "$TOP/tests/harness.c" -x c - <<-EOF
		#include "harness.h"
		TEST(either) {}
		TEST_NEEDS_LIBRARY(with);
		TEST_VARIANTS(with, 9, { "_a", 0 }, { "_b", 1 }) { ASSERT(!test_is_stock()); }
		TEST_NEEDS_STOCK(without);
		TEST(without) { ASSERT(test_is_stock()); }
	EOF
}

# passed ARGUMENT...
passed() {
	./sample "$@" | awk '$1 == "ok" { print $2 }' | xargs
}

test_stock_decides_which_tests_there_are() {
	build_sample
	equal "the list" "$(./sample --list | xargs)" "either with_a with_b"
	equal "the stock list" "$(./sample --stock --list | xargs)" "either without"
	equal "what passed" "$(passed)" "either with_a with_b"
	equal "what passed with --stock" "$(passed --stock)" "either without"
	refuses ./sample without
	refuses ./sample --stock with_a
}
