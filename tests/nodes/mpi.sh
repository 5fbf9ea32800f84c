# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Open MPI on two nodes.

installs openmpi-bin libopenmpi-dev

# The block of Documentation/consumers.md that has two nodes
recipe() {
	awk -v RS='```(sh)?\n' '/scripts\/run --nodes 2 --/' "$TOP/Documentation/consumers.md"
}

test_job_runs_as_documented() {
	local bytes=10797184

	mkdir checkout
	cd checkout || exit
	ln -s "$TOP"/{scripts,tests} .
	record mpi timeout 600 bash -ec "$(recipe)"
	status_is 0
	contains "the output" "$OUT" "$bytes bytes arrived intact"
	counted_over $((bytes / 2 / 4096)) packets_sent packets_received
}
