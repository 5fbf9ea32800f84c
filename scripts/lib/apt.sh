# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Debian's and Ubuntu's packages. Tools are installed on the host. Kernels and whatever
# would bring a service with it are only unpacked into the cache, through a
# private apt state that needs no root and leaves the host's sources alone.

readonly DPKG_STATUS=$HOST_ROOT/var/lib/dpkg/status
APT_STATE=$CACHE/apt
APT_OPTIONS=()

can_sudo() {
	command -v sudo >/dev/null && { sudo -n true 2>/dev/null || sudo -v; }
}

# apt does not wait for another of its kind. A source that fails may be one that is not needed.
install_packages() {
	exec 8>"$CACHE/install.lock"
	flock 8
	"$@" apt-get update || true
	# shellcheck disable=SC2154 # the caller's list
	"$@" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# missing_packages NAME...: a package that was renamed, like libelf1t64, provides its old name.
missing_packages() {
	local installed name

	installed=$(dpkg-query --admindir="${DPKG_STATUS%/*}" -W \
		-f '${db:Status-Status} ${Architecture} ${Package} ${Provides}\n' |
		grep -E '^installed (amd64|all) ' | tr -s ', ' '\n' || true)
	for name; do
		name=${RENAMED[$name]:-$name}
		grep -qxF -e "$name" <<<"$installed" || printf '%s ' "$name"
	done
}

# need_packages NAME...: install those that the host lacks. The names are Debian 12's.
need_packages() {
	local missing sudo=() names

	[ "$HOSTTYPE" = x86_64 ] || die "the guest runs this machine's programs, and has to be x86-64"
	if ! has_packages; then
		probe_packages "$@"
		return
	fi
	names=$(remembered "$DPKG_STATUS" -- missing_packages "$@")
	read -ra missing <<<"$names"
	[ "${#missing[@]}" != 0 ] || return 0

	if [ "$EUID" != 0 ]; then
		sudo=(sudo)
		can_sudo || die "packages are missing. As root, run: apt-get install ${missing[*]}"
	fi
	need_cache
	step "installing ${missing[*]}" install_packages "${sudo[@]}"
}

# The host's Debian mirror, with the backports.
# shellcheck disable=SC2016 # $(FIELD) is apt's syntax
debian_sources() {
	apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' \
		'Created-By: Packages' | sort -u |
		awk -v suite="$SUITE" '
			$3 != "main" { next }
			$2 == suite { print "deb", $1, suite, "main"
				      print "deb", $1, suite "-backports main" }
			$2 == suite "-security" { print "deb", $1, $2, "main" }'
}

# On Ubuntu, the host's sources have all that is needed.
private_apt() {
	local tool=$1 dir=$APT_STATE sources=()
	shift

	[[ $HOST != debian-* ]] ||
		sources=(-o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Etc::SourceParts=-)
	"$tool" "${sources[@]}" -o Dir::State::Lists="$dir/lists" -o Dir::Cache="$dir/cache" \
		-o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "${APT_OPTIONS[@]}" "$@"
}

# Refresh the private package lists, at most hourly: a mirror drops a kernel
# once it has a newer one. If a source fails, the others may do.
private_apt_update() {
	local dir=$APT_STATE

	has_packages || die "this needs apt, and one of the systems in Documentation/hosts.md"
	mkdir -p "$dir/lists/partial" "$dir/cache/archives/partial"
	(
		flock 8
		[ -z "$(find "$dir" -maxdepth 1 -name updated -mmin -60)" ] || exit 0
		if [[ $HOST = debian-* ]]; then
			debian_sources >"$dir/sources.list"
			[ -s "$dir/sources.list" ] || die "apt's sources have no mirror of $SUITE"
		fi
		! private_apt apt-get update --error-on=any || touch "$dir/updated"
	) 8>"$dir/lock"
}

# dependency PACKAGE PATTERN: those that PACKAGE depends on and PATTERN matches.
dependency() {
	private_apt apt-cache depends "$1" | sed -n 's/^ *|\{0,1\}Depends: //p' | grep -E "$2"
}

# existing NAME...: those that the sources have.
existing() {
	private_apt apt-cache pkgnames | grep -xF "${@/#/--regexp=}"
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

	for name; do
		cached "$CACHE/packages/$name" "fetching $name" unpack_afresh "$name"
	done
}
