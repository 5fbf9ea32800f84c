# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# scripts/run gives the guest the checkout's libvhca, whatever the host has, and leaves that alone.

# boot_in DIR: on a host whose /etc/libibverbs.d is "config", and names a libvhca of its own.
boot_in() {
	# shellcheck disable=SC2016 # for the inner shells
	RDMAV_DRIVERS=siw unshare --map-root-user --mount \
		sh -c 'mount --bind config /etc/libibverbs.d && cd "$0" && exec "$@"' "$1" \
		"$TOP/scripts/run" --timeout 600 -- sh -ec '
			echo "$RDMAV_DRIVERS"
			vhca down
			vhca up >/dev/null
			env -i LD_DEBUG=files ibv_devices 2>&1 | grep -o -e "init: .*libvhca.*" -e Warning.*'
}

# runs_in DIR
runs_in() {
	local before

	mkdir -p "library$1"
	cd "library$1" || exit
	cp -r /etc/libibverbs.d config
	rm -f config/vhca.driver
	echo 'driver /usr/lib/of/the/host/libvhca' >config/vhca.driver
	before=$(ls -l --full-time config)
	record "library${1//\//-}" boot_in "$1"
	status_is 0
	equal "the output" "$OUT" $'/run/vhca/lib/libvhca:siw\ninit: /run/vhca/lib/libvhca-rdmav34.so'
	equal "the host's files" "$(ls -l --full-time config)" "$before"
}

test_from_the_root() {
	runs_in /
}

runs_on --soak host
test_from_etc() {
	runs_in /etc
}
