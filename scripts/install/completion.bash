# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# bash completion for vhca-run. What it can, it learns from the command's own output.

_vhca_run() {
	local cur prev words cword choices i

	_init_completion || return
	for ((i = 1; i < cword; i++)); do
		[ "${words[i]}" = -- ] || continue
		_command_offset $((i + 1))
		return
	done

	[[ $prev != --kernel || $cur != [.~/]* && $cur != */* ]] || prev=--share
	case $prev in
	--build-module | --share)
		_filedir -d
		return
		;;
	--nodes | --timeout) return ;;
	--bus) choices='virtual pci' ;;
	--kernel) choices=$(_vhca_run_kernels) ;;
	--vm) choices=$("${words[0]}" --list 2>/dev/null | awk 'NR > 1 { print $1 }') ;;
	*) choices="-- --help $("${words[0]}" --help 2>/dev/null | grep -oP '(^  | )\K--[a-z-]+')" ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur" | sort -u)
}

# Each system has its own.
_vhca_run_kernels() {
	local run

	run=$(realpath "$(type -P "${words[0]}")" 2>/dev/null) || return
	# shellcheck disable=SC2016 # for the inner shell
	bash -c '. "$0" && echo "${KERNELS[*]}"' "${run%/*}/lib/common.sh" 2>/dev/null
}

complete -F _vhca_run vhca-run
