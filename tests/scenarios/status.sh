# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# vhca status and vhca set. tests/verbs/ checks what the module does behind them.

all_run_on --all 6.12 --soak pci
installs jq rdmacm-utils

# start_server PROGRAM: ibv_rc_pingpong by that name, whose QP waits in INIT for a client.
start_server() {
	"$1" -d vhca0 -g 1 -r 7 &
	wait_for "the server to listen" listening $!
}

runs_on --quick 6.12 --all pci
test_status_explains_a_waiting_program() {
	local table

	start_server ibv_rc_pingpong
	table=$(vhca status)
	grep -E "^[0-9]+ +RC +INIT +0 +0 +1 +7 .* rts +libvhca +ibv_rc_pingpong \($!\)$" <<<"$table"
	grep -E '^1 +GSI +RTS .* nothing +kernel +\[ib_core\]$' <<<"$table"
	equal "the last line" "${table##*$'\n'}" \
		'rts: The QP sends nothing new until ibv_modify_qp() takes it to RTS.'

	vhca status --json | jq -e --argjson pid $! '
		(.qps[] | select(.pid == $pid)) as $qp | (.eqs | length) == 3 and
		$qp.receives == 7 and ($qp.explanation | contains("RTS")) and
		(.cqs[] | select(.number == $qp.recv_cq) | .pid == $pid and .unpolled == 0)'
}

test_a_process_name_stays_text() {
	local name=$'a "\\x\e[2J\n=%s\xff'

	ln -sf "$(command -v ibv_rc_pingpong)" "/run/$name"
	start_server "/run/$name"
	contains "the table" "$(vhca status)" ' a\x20\x22\x5cx\x1b[2J\x0a=%s\xff ('
	vhca status --json | jq -e '.qps[1].owner == "a \"\\x\u001b[2J\n=%s\u00ff"'
	# jq would also take bytes that a terminal acts on.
	LC_ALL=C refuses grep '[^[:print:]]' <(vhca status --json)
}

test_set_changes_lists_and_resets() {
	local before

	before=$(vhca set)
	vhca set max_sge=2 max_inline=0 arm_fires_on_unpolled=1
	equal "what is starred" "$(vhca set | awk '$2 ~ /\*/ { print $1, $2 }' | xargs)" \
		'arm_fires_on_unpolled 1* max_sge 2* max_inline 0*'
	ibv_devinfo -v | grep -E 'max_sge:\s+2$'
	ping_pong vhca0

	vhca set --reset
	equal "the list" "$(vhca set)" "$before"
}

test_one_bad_setting_changes_nothing() {
	local before

	before=$(vhca set)
	rejected 2 "no setting 'max_sges'" vhca set max_qp=5 max_sges=2
	rejected 2 "no setting '../index'" vhca set ../index=2
	rejected 2 "max_sge needs a value" vhca set max_qp=5 max_sge
	for value in '' 0 33 -1 2x ' 2' 0x2 18446744073709551618; do
		rejected 2 "max_sge takes a number from 1 to 32, not '$value'" \
			vhca set max_qp=5 "max_sge=$value"
	done
	rejected 2 "max_mtu takes a power of two, not 300" vhca set max_qp=5 max_mtu=300 lose_acks=1
	rejected 2 '"set" takes no --json' vhca set --json
	equal "the list" "$(vhca set)" "$before"
}

# port_mtus DEVICE: the greatest and the active one.
port_mtus() {
	ibv_devinfo -d "$1" | awk '/_mtu:/ { print $2 }' | xargs
}

cm_listens() {
	[[ $(rdma resource show cm_id) = *'state LISTEN'* ]]
}

test_a_lowered_mtu_binds_rdma_cm_too_until_it_is_reset() {
	local before

	before=$(vhca set && ip -oneline link show vhcanet0)
	vhca set max_mtu=1024
	equal "the MTUs" "$(port_mtus vhca0)" '1024 1024'
	rping -s -a 192.0.2.1 -S 5000 -C 3 -V &
	wait_for "rping to listen" cm_listens
	timeout "$DEADLINE" rping -c -a 192.0.2.1 -S 5000 -C 3 -V
	wait $!

	vhca set --reset
	equal "the MTUs" "$(port_mtus vhca0)" '4096 4096'
	equal "the list and the netdev" "$(vhca set && ip -oneline link show vhcanet0)" "$before"

	# A netdev of the user's is left as it is.
	add_link other vhca net1 198.51.100.1
	rejected 2 "first lower the MTU" vhca -d other set max_mtu=512
	equal "the MTUs" "$(port_mtus other)" '4096 1024'
	vhca -d other set max_mtu=1024
	equal "the MTUs" "$(port_mtus other)" '1024 1024'
	vhca -d other set --reset
	equal "the netdev's MTU" "$(</sys/class/net/net1/mtu)" 1500
}

test_a_renamed_device_is_found() {
	add_link other vhca net1 198.51.100.1
	rdma dev set other name renamed
	vhca -d renamed set max_sge=5
	ibv_devinfo -v -d renamed | grep -E 'max_sge:\s+5$'
	ibv_devinfo -v -d vhca0 | grep -E 'max_sge:\s+32$'
	rejected 1 "no device 'other'" vhca -d other status

	add_link other vhca net2 203.0.113.1
	vhca -d other set max_sge=6
	ibv_devinfo -v -d other | grep -E 'max_sge:\s+6$'
	ibv_devinfo -v -d renamed | grep -E 'max_sge:\s+5$'
}

test_a_device_that_changes_namespace_keeps_one_directory_and_its_gsi_qp() {
	rdma system set netns exclusive
	ip netns add away
	vhca set max_qp_wr=1
	rdma dev set vhca0 netns away
	grep 'type=GSI state=RTS' /sys/kernel/debug/vhca/vhca0/status

	ip netns exec away rdma link delete vhca0
	equal "the directories" "$(ls /sys/kernel/debug/vhca)" ''
	ip netns delete away
	wait_for "the namespace to go" rdma system set netns shared
}
