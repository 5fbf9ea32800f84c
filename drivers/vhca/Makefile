# SPDX-License-Identifier: GPL-2.0

# Outside a kernel tree, the top Kbuild sets this and includes this file.
vhca-src ?= $(src)

obj-$(CONFIG_VHCA) += vhca.o

# The device finds its host's "host_env.h" on the include path.
ccflags-y += -I$(vhca-src) -I$(vhca-src)/bus/virtual

vhca-y := module.o

# The driver
vhca-y += $(addprefix hca/,abi.o cmd.o core_cq.o cq.o dma.o driver.o eq.o fault.o limit.o post.o \
	ring.o uar.o)
vhca-y += $(addprefix hca/verbs/,ah.o flush.o mcast.o mr.o pd.o pma.o port.o qp.o srq.o stats.o \
	user.o)
vhca-y += $(addprefix hca/debugfs/,debugfs.o faults.o settings.o status.o text.o)
vhca-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += hca/page_table.o hca/paging.o
vhca-$(CONFIG_VHCA_CHECK) += $(addprefix hca/,check.o stack.o stale.o waits.o debugfs/check.o \
	debugfs/findings.o)

# The buses
vhca-y += $(addprefix bus/virtual/,host.o irq.o netdev.o socket.o tx.o virtual.o)
vhca-$(CONFIG_VHCA_PCI) += $(addprefix bus/pci/,channel.o ether.o pci.o)

# The device
vhca-y += $(addprefix device/,counters.o device.o inspect.o qp_commands.o)
vhca-y += $(addprefix device/memory/,buffer.o mr.o page_table.o pages.o table.o)
vhca-y += $(addprefix device/queue/,cq.o eq.o poller.o qp.o ring.o rq.o sq.o srq.o wqe.o)
vhca-y += $(addprefix device/transport/,datagram.o engine.o ip.o mcast.o message.o paging.o \
	port.o requester.o responder.o resume.o wait.o xmit.o)
vhca-y += $(addprefix device/wire/,response.o roce.o rx.o tx.o wire.o)
vhca-y += $(addprefix device/fault/,delay.o fault.o)
vhca-$(CONFIG_VHCA_CHECK) += $(addprefix device/check/, \
	arm.o cause.o changed.o check.o checksum.o complete.o cq.o delay.o drop.o explain.o \
	failure.o fence.o findings.o in_use.o memory.o monitor.o note.o post.o receive.o \
	reject.o relaxed.o send.o sites.o waiting.o window.o write_log.o)
