# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Debian packages. Tools are installed on the host. Kernels, QEMU and whatever
# would bring a service with it are only unpacked into the cache, through a
# private apt state that needs no root and leaves the host's sources alone.

readonly DEBIAN_SUITE=bookworm
APT_STATE=$CACHE/apt
APT_OPTIONS=()

unsupported() {
	die "$1. Run these scripts on Debian 12 for x86-64, or in a container of it," \
		"or build the module for a VM of your own with 'make KDIR=...'."
}

need_apt() {
	if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
		unsupported "this system has no apt, with which to get kernels and tools"
	fi
	if ! grep -qsx "VERSION_CODENAME=$DEBIAN_SUITE" /etc/os-release ||
		[ "$HOSTTYPE" != x86_64 ]; then
		unsupported "this system's packages do not fit the guest kernels"
	fi
}

# apt does not wait for another of its kind.
install_packages() {
	exec 8>"$CACHE/install.lock"
	flock 8
	"$@" apt-get update
	# shellcheck disable=SC2154 # the caller's list
	"$@" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends "${missing[@]}"
}

# need_packages NAME...: install those that the host lacks.
need_packages() {
	local missing=() sudo=() installed name

	need_apt
	installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
	for name; do
		grep -qxF "installed $name" <<<"$installed" || missing+=("$name")
	done
	[ "${#missing[@]}" != 0 ] || return 0

	if [ "$EUID" != 0 ]; then
		sudo=(sudo)
		if ! command -v sudo >/dev/null || ! { sudo -n true 2>/dev/null || sudo -v; }; then
			die "packages are missing. As root, run: apt-get install ${missing[*]}"
		fi
	fi
	need_cache
	step "installing ${missing[*]}" install_packages "${sudo[@]}"
}

# shellcheck disable=SC2016 # $(FIELD) is apt's syntax
debian_sources() {
	apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' \
		'Created-By: Packages' | sort -u |
		awk -v suite="$1" '
			$2 == suite { print "deb", $1, suite, "main"
				      print "deb", $1, suite "-backports main" }
			$2 == suite "-security" { print "deb", $1, $2, "main" }'
}

private_apt() {
	local tool=$1 dir=$APT_STATE
	shift

	"$tool" -o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Etc::SourceParts=- \
		-o Dir::State::Lists="$dir/lists" -o Dir::Cache="$dir/cache" \
		-o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "${APT_OPTIONS[@]}" "$@"
}

# Refresh the private package lists, at most hourly: a mirror drops a kernel
# once it has a newer one.
private_apt_update() {
	local dir=$APT_STATE

	mkdir -p "$dir/lists/partial" "$dir/cache/archives/partial"
	(
		flock 8
		[ -z "$(find "$dir" -maxdepth 1 -name updated -mmin -60)" ] || exit 0
		debian_sources "$DEBIAN_SUITE" >"$dir/sources.list"
		[ -s "$dir/sources.list" ] || unsupported "apt has no Debian mirror here"
		private_apt apt-get update --error-on=any
		touch "$dir/updated"
	) 8>"$dir/lock"
}

# dependency PACKAGE PATTERN: those that PACKAGE depends on and PATTERN matches.
dependency() {
	private_apt apt-cache depends "$1" | sed -n 's/^ *|\{0,1\}Depends: //p' | grep -E "$2"
}

# packages_to_install: turn the output of "apt-get install --simulate" into NAME=VERSION.
packages_to_install() {
	sed -n 's/^Inst \([^ ]*\) [^(]*(\([^ ]*\) .*/\1=\2/p'
}

# unpack PACKAGE...: download packages, and unpack them into this directory.
unpack() {
	local deb

	private_apt apt-get download "$@"
	for deb in ./*.deb; do
		dpkg-deb -x "$deb" .
		rm "$deb"
	done
}

unpack_afresh() {
	private_apt_update
	unpack "$@"
}

# need_unpacked NAME...: each package, without its dependencies, in a directory
# of $CACHE/packages.
need_unpacked() {
	local name

	need_apt
	for name; do
		cached "$CACHE/packages/$name" "fetching $name" unpack_afresh "$name"
	done
}
