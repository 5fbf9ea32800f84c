# SPDX-License-Identifier: GPL-2.0
#
# make -C tests/smc [O=DIR]     DIR/smc-devices

O ?= ../build
CFLAGS ?= -O2 -g

.PHONY: all
all: $(O)/smc-devices

$(O)/smc-devices: devices.c Makefile
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -Wall -Wextra -Werror $(CFLAGS) -o $@ $< -lmnl
