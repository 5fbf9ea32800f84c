# SPDX-License-Identifier: GPL-2.0
#
# make -C tests/bench [O=DIR]     DIR/bench, which scripts/bench runs in the guest

O ?= ../build
CFLAGS ?= -O2 -g

.PHONY: all
all: $(O)/bench

$(O)/bench: $(wildcard *.[ch] ../../include/vhca/*.h) Makefile
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wno-missing-field-initializers -Werror \
		-I../../include $(CFLAGS) -pthread -o $@ $(filter %.c,$^) -lrdmacm -libverbs -lm
