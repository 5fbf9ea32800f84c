# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A fresh clone, in a system that has only apt and sudo. mmdebstrap needs root, or a user with
# subordinate ids. The tests of hosts.sh take less time, on systems that are made up.

all_run_on --soak host
installs git mmdebstrap

# in_bare_system SUITE CASE: run that function of tests/runner/bare-host there.
# shellcheck disable=SC2016 # for the inner shells
in_bare_system() {
	mkdir "$1-$2"
	cd "$1-$2" || exit
	git clone --quiet --depth 1 "file://$TOP" vhca
	apt-config dump Acquire | grep -iE 'proxy|::check-' >apt.conf || true
	bash -c '. "$0/scripts/lib/common.sh"; debian_sources | sed "/-backports/d; s/ $SUITE/ $1/"' \
		"$TOP" "$1" >sources.list
	mmdebstrap --variant=apt --include=sudo,passwd --aptopt="$PWD/apt.conf" \
		--customize-hook='copy-in vhca /srv' \
		--customize-hook='env -i PATH=/usr/sbin:/usr/bin HOME=/root \
			chroot "$1" /srv/vhca/tests/runner/bare-host '"$2" \
		"$1" /dev/null - <sources.list
}

test_debian_12_as_root() { in_bare_system bookworm as_root; }
test_debian_12_with_sudo() { in_bare_system bookworm with_sudo; }
test_debian_13_as_root() { in_bare_system trixie as_root; }
test_debian_13_with_sudo() { in_bare_system trixie with_sudo; }
test_another_distribution() { in_bare_system bookworm as_another_distribution; }
