# SPDX-License-Identifier: GPL-2.0
#
# make [KDIR=...] builds vhca.ko against the running or the named kernel, and
# vhca_kunit.ko too if that kernel has KUnit. It also builds the command,
# tools/vhca/vhca. "make modules" and "make command" build one or the other.

KDIR ?= /lib/modules/$(shell uname -r)/build
CFLAGS ?= -O2 -g

# Module BTF would need pahole and the kernel's vmlinux.
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR) CONFIG_DEBUG_INFO_BTF_MODULES=
COMMAND := tools/vhca/vhca

all: modules command

modules clean:
	$(if $(word 2,$(CURDIR)),$(error Kbuild cannot work in a path with spaces; scripts/run can))
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel build tree at $(KDIR): install the kernel's headers, or set KDIR." >&2; \
		exit 1; }
	+$(KBUILD) $@

command: $(COMMAND)

$(COMMAND): $(wildcard tools/vhca/*.[ch])
	$(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wextra $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $(filter %.c,$^)

clean: clean-command

clean-command:
	$(RM) $(COMMAND)

.PHONY: all modules command clean clean-command
