# SPDX-License-Identifier: GPL-2.0
#
# make -C tests/loading [O=DIR]     three builds of DIR/loopback, and DIR/other-version/libvhca.so

O ?= ../build
CFLAGS ?= -O2 -g
LOOPBACKS := $(O)/loopback $(O)/loopback-dlopen $(O)/loopback-asan

.PHONY: all other-version
all: $(LOOPBACKS) other-version

$(O)/loopback: FLAGS := -libverbs
$(O)/loopback-dlopen: FLAGS := -DWITH_DLOPEN
$(O)/loopback-asan: FLAGS := -fsanitize=address -libverbs

$(LOOPBACKS): loopback.c Makefile
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror $(CFLAGS) -o $@ $< $(FLAGS)

other-version:
	@mkdir -p $(O)/$@
	$(MAKE) -C ../.. library LIBRARY=$(abspath $(O))/$@/libvhca.so CFLAGS=-O0 \
		CPPFLAGS='-Iinclude -include tests/loading/other_version.h'
