# SPDX-License-Identifier: GPL-2.0
#
# make [KDIR=...] builds vhca.ko against the running or the named kernel, and
# vhca_kunit.ko too if that kernel has KUnit.

KDIR ?= /lib/modules/$(shell uname -r)/build

# Module BTF would need pahole and the kernel's vmlinux.
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR) CONFIG_DEBUG_INFO_BTF_MODULES=

modules clean:
	$(if $(word 2,$(CURDIR)),$(error Kbuild cannot work in a path with spaces; scripts/run can))
	@test -e $(KDIR)/Makefile || { \
		echo "No kernel build tree at $(KDIR): install the kernel's headers, or set KDIR." >&2; \
		exit 1; }
	+$(KBUILD) $@

.PHONY: modules clean
