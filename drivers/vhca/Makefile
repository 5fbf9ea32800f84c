# SPDX-License-Identifier: GPL-2.0

# Outside a kernel tree, the top Kbuild sets this and includes this file.
vhca-src ?= $(src)

obj-$(CONFIG_VHCA) += vhca.o

# The device finds its host's "host_env.h" on the include path.
ccflags-y += -I$(vhca-src) -I$(vhca-src)/bus/virtual

vhca-y := module.o \
	$(addprefix hca/,abi.o cmd.o core_cq.o cq.o dma.o driver.o eq.o fault.o limit.o post.o ring.o) \
	$(addprefix hca/verbs/,ah.o flush.o mcast.o mr.o pd.o port.o qp.o srq.o stats.o user.o) \
	$(addprefix hca/debugfs/,debugfs.o faults.o settings.o status.o text.o) \
	$(addprefix bus/virtual/,host.o irq.o netdev.o socket.o tx.o virtual.o)
vhca-$(CONFIG_VHCA_PCI) += $(addprefix bus/pci/,channel.o ether.o pci.o)
vhca-$(CONFIG_VHCA_CHECK) += hca/check.o hca/debugfs/findings.o

vhca-device := $(patsubst $(vhca-src)/%.c,%.o,$(wildcard $(vhca-src)/device/*.c $(vhca-src)/device/*/*.c))
vhca-y += $(filter-out device/check/%,$(vhca-device))
vhca-$(CONFIG_VHCA_CHECK) += $(filter device/check/%,$(vhca-device))
