# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034
#
# What a file of shell tests can declare, outside its functions. The host reads the
# declarations by sourcing the file, so that part of it must do nothing else.
#
# A PLACEMENT is one or more of --quick, --all and --soak, each followed by kernels, or by
# "host" for a runner or nodes test. A test is in the set that is named, and in the larger ones.

declare -gA PLACEMENTS=() NEEDS=()

# all_run_on PLACEMENT: where the file's tests run.
all_run_on() {
	PLACEMENTS[${BASH_SOURCE[1]}]=$*
}

# runs_on PLACEMENT: where the next test runs instead. With nothing, it is not listed.
runs_on() {
	PLACEMENTS[${BASH_SOURCE[1]}:${BASH_LINENO[0]}]=$*
}

# installs PACKAGE...: Debian's, on the host.
installs() {
	NEEDS[installs]+=" $*"
}

# unpacks PACKAGE...: those that would bring a service, into $VHCA_PACKAGES/PACKAGE.
unpacks() {
	NEEDS[unpacks]+=" $*"
}

# prepared_by FUNCTION...: steps of scripts/lib, which run on the host.
prepared_by() {
	NEEDS[prepared_by]+=" $*"
}

# builds DIR...: directories of tests/, into $VHCA_PROGRAMS.
builds() {
	NEEDS[builds]+=" $*"
}
