# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The vhca command. set_up has run "vhca up" once.

all_run_on --all 6.12

# report DEVICE NETDEV ADDRESS GID_INDEX: what "vhca up" prints.
report() {
	printf 'device: %s\nnetdev: %s\naddress: %s\ngid index: %s' "$@"
}

# addresses NETDEV: its IPv4 addresses, on one line.
addresses() {
	local all

	read -r _ _ all < <(ip -4 -brief address show dev "$1") || true
	echo "${all:-}"
}

# All that the command could change. IPv6 addresses come in their own time.
snapshot() {
	echo /sys/module/* /sys/class/infiniband/*
	ip -brief link
	ip -4 -brief address
}

runs_on --quick 6.12
test_up_twice_prints_the_same_and_changes_nothing() {
	local before expected

	expected=$(report vhca0 vhcanet0 192.0.2.1 1)
	rmmod vhca rdma_ucm
	equal "the first report" "$(vhca up)" "$expected"
	before=$(snapshot)
	equal "the second report" "$(vhca up)" "$expected"
	equal "the machine" "$(snapshot)" "$before"

	equal addresses "$(addresses vhcanet0)" 192.0.2.1/24
	test -c /dev/infiniband/rdma_cm
	pair ibv_rc_pingpong -d vhca0 -g 1 -e -n 10
	above vhca0 cqes 0
}

# The test stands in for a command that is under way.
test_commands_take_turns() {
	local lock

	exec {lock}</run/vhca-up
	flock $lock
	vhca down &
	wait_for "it to queue" grep -qE -- "-> FLOCK .* $! " /proc/locks
	equal devices "$(devices)" vhca0
	flock --unlock $lock
	wait $!
	equal devices "$(devices)" ""
}

test_an_address_replaces_only_that_of_an_earlier_up() {
	ip address add 192.0.2.7/24 dev vhcanet0
	equal report "$(vhca up --address 10.1.2.3/16)" "$(report vhca0 vhcanet0 10.1.2.3 1)"
	equal addresses "$(addresses vhcanet0)" "192.0.2.7/24 10.1.2.3/16"
	equal "GID 1" "$(</sys/class/infiniband/vhca0/ports/1/gids/1)" \
		0000:0000:0000:0000:0000:ffff:0a01:0203
	equal "a plain up" "$(vhca up)" "$(report vhca0 vhcanet0 10.1.2.3 1)"

	vhca up --address 10.1.2.3/8
	equal addresses "$(addresses vhcanet0)" "192.0.2.7/24 10.1.2.3/8"
	equal report "$(vhca up --address 192.0.2.7)" "$(report vhca0 vhcanet0 192.0.2.7 2)"
	equal addresses "$(addresses vhcanet0)" 192.0.2.7/24
}

test_down_twice_undoes_up() {
	local before

	rmmod vhca
	before=$(snapshot)
	vhca up
	for _ in 1 2; do
		equal "the output" "$(vhca down 2>&1 || echo failed)" ""
		equal "the machine" "$(snapshot)" "$before"
	done
}

test_down_leaves_a_module_that_the_user_loaded() {
	local before

	rmmod vhca
	insmod "$VHCA_MODULE"
	ip link set vhcanet0 down
	before=$(snapshot)
	vhca up
	port_is vhca0 ACTIVE
	vhca down
	equal "the machine" "$(snapshot)" "$before"
	refuses ipv4_gid vhca0
}

test_down_leaves_other_devices() {
	add_link extra vhca net1 198.51.100.1
	equal report "$(vhca -d extra up)" "$(report extra net1 198.51.100.1 1)"
	vhca -d extra down
	vhca down
	equal devices "$(devices)" extra
	equal addresses "$(addresses net1)" 198.51.100.1/24
	port_is extra ACTIVE

	rdma link delete extra
	vhca down
	refuses loaded vhca
}

test_down_leaves_what_the_user_put_on_the_netdev() {
	ip address add 192.0.2.7/24 dev vhcanet0
	contains "the note" "$(vhca down 2>&1)" "vhca0 stays up"
	equal addresses "$(addresses vhcanet0)" 192.0.2.7/24
	equal promotion "$(</proc/sys/net/ipv4/conf/vhcanet0/promote_secondaries)" 0

	ip address add 2001:db8::7/64 dev vhcanet0
	ip address delete 192.0.2.7/24 dev vhcanet0
	contains "the note" "$(vhca down 2>&1)" "has an address"
	ip address delete 2001:db8::7/64 dev vhcanet0

	rdma link add rxe0 type rxe netdev vhcanet0
	contains "the note" "$(vhca down 2>&1)" "has an RDMA device"
	rdma link delete rxe0

	ip link add link vhcanet0 name vlan7 type vlan id 7
	contains "the note" "$(vhca down 2>&1)" "has an upper netdev"
	ip link delete vlan7

	equal devices "$(devices)" vhca0
	vhca down
	refuses loaded vhca
}

test_up_brings_back_a_deleted_vhca0() {
	local expected

	expected=$(report vhca0 vhcanet0 192.0.2.1 1)
	add_link extra vhca net1 198.51.100.1
	for _ in 1 2; do
		rdma link delete vhca0
		equal "after the device's deletion" "$(vhca up)" "$expected"
	done
	ip link delete vhcanet0
	equal "after the netdev's deletion" "$(vhca up)" "$expected"
	equal devices "$(devices)" "extra vhca0"
	pair ibv_rc_pingpong -d vhca0 -g 1 -e -n 10 -m 4096
	above vhca0 cqes 0

	vhca down
	refuses ip link show vhcanet0
	vhca up
	rmmod vhca
	equal "after rmmod" "$(vhca up)" "$expected"
}

test_the_module_is_found_in_the_build_tree() {
	local tree

	tree=$(mktemp -dp /run)
	install -D -t "$tree/tools/vhca" "$(command -v vhca)"
	cp "$VHCA_MODULE" "$tree"
	rmmod vhca
	install -D -t "$tree/some/bin" "$(command -v vhca)"
	refuses env -u VHCA_MODULE "$tree/some/bin/vhca" up
	env -u VHCA_MODULE "$tree/tools/vhca/vhca" up
	equal devices "$(devices)" vhca0
}

# modprobe takes its options from the environment, and so a tree of modules.
test_an_installed_module_is_found_unless_a_file_is_named() {
	local root modules

	root=$(mktemp -dp /run)
	modules=$root/lib/modules/$(uname -r)
	install -D -t "$modules" "$VHCA_MODULE"
	depmod -b "$root" 2>/dev/null
	rmmod vhca
	MODPROBE_OPTIONS="-d $root" VHCA_MODULE=/nowhere refuses vhca up
	MODPROBE_OPTIONS="-d $root" env -u VHCA_MODULE vhca up
	equal devices "$(devices)" vhca0
}

refuse_bad_addresses() {
	local address message

	while read -r address message; do
		rejected 2 "$message" vhca up --address "$address"
	done <<-EOF
		127.0.0.1 rdma_cm refuses
		224.0.0.1 multicast
		0.0.0.0 names no host
		255.255.255.255 broadcast
		10.0.0.255 broadcast address of its subnet
		10.0.0 not an IPv4 address
		2001:db8::1 not an IPv4 address
		10.0.0.1/33 from 1 to 32
		10.0.0.1/ from 1 to 32
	EOF
	rejected 1 "198.51.100.1 belongs to net1" vhca up --address 198.51.100.1
}

test_mistakes_get_one_line_and_change_nothing() {
	local before command

	add_link rxe0 rxe net1 198.51.100.1
	before=$(snapshot)
	refuse_bad_addresses
	for command in up down; do
		rejected 1 "no device 'vhca9'" vhca -d vhca9 $command
		rejected 1 "rxe0 is not a vhca device" vhca -d rxe0 $command
		rejected 1 "needs root" setpriv --reuid=65534 vhca $command
	done
	rejected 2 "no command" vhca
	rejected 2 "unknown command 'sideways'" vhca sideways
	rejected 2 "unknown option '--fast'" vhca up --fast
	rejected 2 "--address needs a value" vhca up --address
	rejected 2 "takes no --address" vhca down --address 10.0.0.1
	rejected 2 "takes no argument 'vhca0'" vhca down vhca0
	equal "the machine" "$(snapshot)" "$before"

	rmmod vhca
	before=$(snapshot)
	refuse_bad_addresses
	rejected 1 "no device 'vhca9'" vhca -d vhca9 up
	rejected 1 "neither installed nor built" env -u VHCA_MODULE vhca up
	rejected 1 "cannot read VHCA_MODULE" env VHCA_MODULE=/nowhere vhca up
	rejected 1 "not a module for the running kernel" env VHCA_MODULE=/bin/true vhca up
	equal "the machine" "$(snapshot)" "$before"
}
