# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # for the other files
#
# Which system this is, and which kernels its packages have. See Documentation/hosts.md.

# A test can make up a system, and keep its files in another directory than /.
readonly HOST_ROOT=${VHCA_HOST_ROOT:-}

# Sets HOST to a name such as debian-13, and SUITE to one such as trixie.
identify_host() {
	local -A os=([ID]=linux [VERSION_ID]='' [VERSION_CODENAME]='')
	local key value

	if [ -r "$HOST_ROOT/etc/os-release" ]; then
		while IFS='=' read -r key value || [ -n "$key" ]; do
			[ -z "$key" ] || os[$key]=${value//[^[:alnum:]._-]/}
		done <"$HOST_ROOT/etc/os-release"
	fi
	SUITE=${os[VERSION_CODENAME]}
	value=${os[VERSION_ID]:-$SUITE}
	HOST=${os[ID]}${value:+-$value}
}

identify_host

# STOCK_KERNELS has NAME=METAPACKAGE for each kernel of the distribution, the default first.
# SOURCE_VERSION is that of the source package from which the other kernels are built.
# RENAMED has the packages whose name is not Debian 12's, and which do not provide that either.
STOCK_KERNELS=()
SOURCE_VERSION=
declare -A RENAMED=()
case $HOST in
debian-12)
	# Its "latest" is Debian 13's, with a compiler of its own: see newer.sh.
	STOCK_KERNELS=(6.12=linux-headers-6.12-amd64 6.1=linux-headers-amd64 latest=)
	SOURCE_VERSION=6.12
	;;
debian-13)
	STOCK_KERNELS=(6.12=linux-headers-amd64 latest=linux-headers-amd64/trixie-backports)
	SOURCE_VERSION=6.12
	RENAMED=([libpython3.11]=libpython3.13)
	;;
ubuntu-22.04)
	STOCK_KERNELS=(6.8=linux-headers-generic-hwe-22.04)
	RENAMED=([libpython3.11]=libpython3.10)
	;;
ubuntu-24.04)
	STOCK_KERNELS=(6.8=linux-headers-generic latest=linux-headers-generic-hwe-24.04)
	RENAMED=([libpython3.11]=libpython3.12)
	;;
esac

# What "--kernel" takes here, besides a path
KERNELS=("${STOCK_KERNELS[@]%%=*}" host nocheck ${SOURCE_VERSION:+debug kcsan lean})
readonly DEFAULT_KERNEL=${KERNELS[0]}

# A container can share its host's cache, but not the programs in it.
[ "$HOST" = debian-12 ] || CACHE+=/$HOST

has_kernel() {
	[[ $1 != *' '* && " ${KERNELS[*]} " = *" $1 "* ]]
}

# Whether packages can be installed and fetched
has_packages() {
	[ "${#STOCK_KERNELS[@]}" != 0 ] && command -v apt-get >/dev/null
}

# remembered FILE... -- CMD...: print what CMD prints. Once it has succeeded, it runs again
# only after a FILE has changed.
remembered() {
	local files=() key file text

	until [ "$1" = -- ]; do
		files+=("$1")
		shift
	done
	key="$(stat -Lc '%n %i %s %y %z' "${files[@]}") $*"$'\n' || return
	text=${*:2}
	text=${text//[^[:alnum:]]/-}
	file=$CACHE/answers/${text:0:200}
	if [ -r "$file" ] && text=$(<"$file") && [[ $text = "$key"*. ]]; then
		text=${text#"$key"}
		echo "${text%.}"
		return
	fi
	text=$("${@:2}") || return
	echo "$text"
	{ mkdir -p "${file%/*}" && echo "$key$text." >"$file.$BASHPID" &&
		mv "$file.$BASHPID" "$file"; } 2>/dev/null || true
}
