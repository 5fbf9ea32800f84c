# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For the guests' scripts in which vhca and rxe take turns on a link.

# take_turns ROUNDS: call "take_turn DRIVER" for both in each round, in alternating order.
take_turns() {
	local round drivers=(vhca rxe)

	for round in $(seq "$1"); do
		[ "${VHCA_RANK:-0}" != 0 ] || echo "vhca: round $round of $1" >&2
		take_turn "${drivers[0]}"
		take_turn "${drivers[1]}"
		drivers=("${drivers[1]}" "${drivers[0]}")
	done
}
