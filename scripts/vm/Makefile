# SPDX-License-Identifier: GPL-2.0
#
# The programs behind scripts/run, built in the current directory: make -f .../Makefile

VPATH := $(dir $(MAKEFILE_LIST))
FLAGS := -std=gnu11 -D_GNU_SOURCE -O2 -Wall -pthread -s

all: vm-host init on-node

vm-host: $(addprefix host/,main.c state.c supervise.c) client.c mux.c
on-node: $(addprefix guest/,on-node.c streams.c) client.c
init: $(addprefix guest/,init.c command.c copy_back.c record.c refresh.c root.c stop.c streams.c) mux.c
init: FLAGS += -static

vm-host init on-node: protocol.c
	gcc $(FLAGS) -o $@ $^
