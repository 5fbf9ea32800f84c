# SPDX-License-Identifier: GPL-2.0
#
# make [KDIR=...] builds vhca.ko against the running or the named kernel, and
# vhca_kunit.ko too if that kernel can run it. It also builds the command,
# tools/vhca/vhca. "make modules" and "make command" build one or the other.
# "make daemon" builds tools/vhcad/vhcad, which needs zlib and no kernel.

KDIR ?= /lib/modules/$(shell uname -r)/build
CFLAGS ?= -O2 -g

# Module BTF would need pahole and the kernel's vmlinux.
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR) CONFIG_DEBUG_INFO_BTF_MODULES=
COMMAND := tools/vhca/vhca
DAEMON := tools/vhcad/vhcad
DAEMON_DIRS := tools/vhcad tools/host tools/host/env include/vhca drivers/vhca/device \
	drivers/vhca/device/check drivers/vhca/device/wire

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

daemon: $(DAEMON)

# The device is written in the kernel's dialect, and for its warnings.
$(DAEMON): $(wildcard $(DAEMON_DIRS:%=%/*.[ch]))
	$(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Wmissing-prototypes -fno-strict-aliasing -Iinclude \
		-iquote drivers/vhca -iquote tools/host $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-o $@ $(filter %.c,$^) -lz

clean: clean-command

clean-command:
	$(RM) $(COMMAND) $(DAEMON)

.PHONY: all modules command daemon clean clean-command
