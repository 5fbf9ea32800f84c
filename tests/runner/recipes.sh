# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The commands of Documentation/recipes.md, as they stand there. The first test runs them all in
# one kept VM, each in a directory of its own, and the tests look at what they have left.

installs cargo cmake gdb python3-pytest python3-pyverbs tcpdump tshark

readonly RECIPES=(ctest pytest cargo gdb core capture module)

# block HEADING [N]: the first or the Nth block of code under that heading.
block() {
	awk -v heading="$1" -v wanted="${2:-1}" '
		/^```/ { count += (inside = !inside); next }
		!inside && sub(/^#+ /, "") { here = $0 == heading; count = 0 }
		here && inside && count == wanted { found = 1; print }
		END { exit !found }' "$TOP/Documentation/recipes.md"
}

# This vhca-run gives the VM "dev" a name that is not the user's. Only a display is lacking
# for Wireshark.
make_commands() {
	mkdir bin
	cat >bin/vhca-run <<-EOF
		#!/bin/bash
		[ "\$1 \$2" = '--vm dev' ] && exec ${TOP@Q}/scripts/run --timeout 600 --vm recipes-$$ "\${@:3}"
	EOF
	cat >bin/wireshark <<-'EOF'
		#!/bin/sh
		exec tshark -r "$1" -Y infiniband -T fields -e infiniband.bth.opcode
	EOF
	chmod +x bin/*
	PATH=$PWD/bin:/usr/bin:$PATH
}

# my_test writes over a QP, and then crashes if CRASH is set.
build_my_test() {
	cat >my_test.c <<-'EOF'
		#define _GNU_SOURCE
		#define main loopback
		#include "loopback.c"
		#undef main

		static void crash_here(void)
		{
			*(volatile int *)0 = 0;
		}

		int main(void)
		{
			loopback(3, (char *[]) { "my_test", "-c", "vhca0", NULL });
			if (getenv("CRASH"))
				crash_here();
		}
	EOF
	cp "$TOP/tests/loading/loopback.c" .
	gcc -g -o my_test my_test.c -libverbs
}

follow_ctest() {
	local commands

	cp ../*.c .
	cat >CMakeLists.txt <<-'EOF'
		cmake_minimum_required(VERSION 3.20)
		project(mine C)
		enable_testing()
		add_executable(my_test my_test.c)
		target_link_libraries(my_test ibverbs)
		add_test(NAME passes COMMAND my_test)
		add_test(NAME crashes COMMAND my_test)
		set_tests_properties(crashes PROPERTIES ENVIRONMENT CRASH=1)
	EOF
	commands=$(block CTest)
	cmake --help-variable CMAKE_TEST_LAUNCHER &>/dev/null ||
		commands=${commands/TEST_LAUNCHER/CROSSCOMPILING_EMULATOR}
	bash -ec "$commands"
}

follow_pytest() {
	cat >test_verbs.py <<-'EOF'
		from pyverbs.device import Context

		def test_the_port_is_active():
		    assert Context(name="vhca0").query_port(1).state == 4
	EOF
	block pytest 2 >test_program.py
	bash -ec "$(block pytest)" && pytest test_program.py
}

follow_cargo() {
	mkdir .cargo src
	block 'cargo test' >.cargo/config.toml
	printf '%s\n' '[package]' 'name = "mine"' 'version = "0.1.0"' '[workspace]' >Cargo.toml
	cat >src/main.rs <<-'EOF'
		#[test]
		fn passes() {
		    assert!(std::process::Command::new("./my_test").status().unwrap().success());
		}

		#[test]
		fn fails() {
		    panic!();
		}
	EOF
	CARGO_HOME=$PWD/home cargo test --offline
}

follow_gdb() {
	printf '%s\n' 'break crash_here' run backtrace | CRASH=1 bash -ec "$(block gdb)"
}

follow_core() {
	(ulimit -Sc 0 && CRASH=1 vhca-run --vm dev -- ./my_test) || echo "with a limit of 0: $?" core*
	CRASH=1 bash -c "$(block 'A core dump')"
	mv core whole
	(ulimit -Sc 8 && CRASH=1 vhca-run --vm dev -- ./my_test)
}

follow_capture() {
	bash -ec "$(block 'A capture for Wireshark')"
}

follow_module() {
	cat >my_module.c <<-'EOF'
		#include <linux/module.h>
		#include <rdma/ib_verbs.h>

		static int add(struct ib_device *device)
		{
			pr_info("my_module has found %s\n", dev_name(&device->dev));
			return 0;
		}

		static struct ib_client client = { .name = "my_module", .add = add };

		module_driver(client, ib_register_client, ib_unregister_client);
		MODULE_DESCRIPTION("A consumer");
		MODULE_LICENSE("GPL");
	EOF
	bash -ec "$(block 'Your own kernel module')"
}

follow_all() (
	local name first

	mkdir recipes && cd recipes && make_commands && build_my_test || exit
	trap 'vhca-run --vm dev --stop' EXIT
	first=$(block 'Testing and debugging in the VM')
	bash -ec "${first%$'\n'*}" || exit
	for name in "${RECIPES[@]}"; do
		(mkdir "$name" && cp my_test "$name" && cd "$name" && record "recipe-$name" "follow_$name")
	done
	bash -ec "${first##*$'\n'}"
)

# followed NAME: sets STATUS, OUT and ERR to that recipe's, and enters its directory.
followed() {
	record recipes follow_all
	status_is 0
	record "recipe-$1" false
	cd "recipes/$1" || exit
}

# matches WHAT TEXT REGEX
matches() {
	grep -qE -- "$3" <<<"$2" || fail "$1 has no line like '$3': $2"
}

test_ctest_runs_each_test_in_the_vm() {
	followed ctest
	status_is 8
	matches "the output" "$OUT" 'passes \.+ +Passed'
	matches "the output" "$OUT" 'crashes \.+\*+Failed'
}

test_pytest_runs_in_the_vm_or_starts_programs_there() {
	followed pytest
	status_is 0
	contains "the report" "$(<report.xml)" 'errors="0" failures="0" skipped="0" tests="1"'
	contains "the output" "$OUT" 'test_program.py . '
}

test_cargo_runs_its_tests_in_the_vm() {
	followed cargo
	status_is 101
	contains "the output" "$OUT" 'test passes ... ok'
	contains "the output" "$OUT" 'test fails ... FAILED'
}

test_gdb_stops_at_a_breakpoint() {
	followed gdb
	status_is 0
	contains "the output" "$OUT" 'Breakpoint 1, crash_here () at my_test.c'
	matches "the backtrace" "$OUT" '#1 .* in main \(\) at my_test.c'
}

test_a_core_dump_follows_the_callers_limit() {
	followed core
	status_is 139
	matches "the output" "$OUT" '^with a limit of 0: 139 core\*$'
	matches "the backtrace" "$OUT" '#0 .*crash_here \(\) at my_test.c'
	equal "the size under a limit" "$(stat -c %s core)" 8192
}

# Opcode 10 is an RDMA write of one packet.
test_a_capture_has_every_write() {
	followed capture
	status_is 0
	equal "the writes" "$(grep -cx 10 <<<"$OUT")" 40
}

test_a_module_is_built_and_loaded() {
	followed module
	status_is 0
	contains "the kernel's log" "$OUT" 'my_module has found vhca0'
}

test_a_module_that_does_not_build_stops_the_run() {
	mkdir -p modules/{broken,'a space'}
	cd modules || exit
	record no-kbuild vm --build-module broken -- touch ran
	status_is 125
	contains "the message" "$ERR" "'broken' has no Kbuild or Makefile"

	echo 'obj-m := broken.o' | tee broken/Kbuild >'a space/Kbuild'
	record module-in-spaces vm --build-module 'a space' -- touch ran
	status_is 125
	contains "the message" "$ERR" 'the kernel cannot build under'

	echo '#error as intended' >broken/broken.c
	record broken-module vm --build-module=broken -- touch ran
	status_is 125
	contains "the compiler's message" "$ERR" 'error: #error as intended'
	[ ! -e ran ] || fail "the command ran"
}
