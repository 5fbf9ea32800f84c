# SPDX-License-Identifier: GPL-2.0
# The build outside a kernel tree.

# In place of drivers/vhca/Kconfig. "make CONFIG_VHCA_CHECK=n CONFIG_VHCA_PCI=n" leaves those out.
CONFIG_VHCA := m
CONFIG_VHCA_CHECK ?= y
CONFIG_VHCA_PCI ?= $(CONFIG_PCI_MSI)
ccflags-$(CONFIG_VHCA_CHECK) += -DCONFIG_VHCA_CHECK
ccflags-$(CONFIG_VHCA_PCI) += -DCONFIG_VHCA_PCI
ccflags-y += -I$(src)/include

# Distribution kernels backport, so ask the headers and not the version number.
# compat.h is the only reader of these.
vhca-has = $(shell grep -A1 -F '$(2)' $(srctree)/include/$(1) | grep -qF '$(3)' && echo -D$(4))
vhca-features := \
	$(call vhca-has,rdma/ib_verbs.h,*create_cq,uverbs_attr_bundle,HAVE_CREATE_CQ_ATTRS) \
	$(call vhca-has,rdma/ib_verbs.h,IB_DEVICE_FLUSH_GLOBAL =,FLUSH,HAVE_FLUSH) \
	$(call vhca-has,rdma/ib_verbs.h,*fill_res_srq_entry,ib_srq,HAVE_FILL_RES_SRQ) \
	$(call vhca-has,rdma/ib_verbs.h,*counter_init,rdma_counter,HAVE_COUNTER_INIT) \
	$(call vhca-has,net/udp_tunnel.h,void setup_udp_tunnel_sock,sock *sk,HAVE_UDP_TUNNEL_SK) \
	$(call vhca-has,rdma/ib_verbs.h,*resize_user_cq,unsigned int,HAVE_RESIZE_USER_CQ) \
	$(call vhca-has,rdma/ib_verbs.h,struct ib_dmah {,struct,HAVE_DMAH) \
	$(call vhca-has,rdma/ib_umem.h,*ib_umem_get_va,struct,HAVE_UMEM_GET_VA) \
	$(call vhca-has,linux/mm.h,**vmas,int *locked,HAVE_GUP_VMAS) \
	$(call vhca-has,linux/hrtimer.h,void hrtimer_setup,struct,HAVE_HRTIMER_SETUP) \
	$(call vhca-has,linux/irq.h,IRQ_MOVE_PCNTXT,<<,HAVE_IRQ_MOVE_PCNTXT) \
	$(if $(wildcard $(srctree)/include/net/ipv6_stubs.h),-DHAVE_IPV6_STUBS_H) \
	$(if $(wildcard $(srctree)/include/linux/unaligned.h),-DHAVE_LINUX_UNALIGNED_H) \
	$(if $(wildcard $(srctree)/include/rdma/iter.h),-DHAVE_RDMA_ITER_H)
ccflags-y += $(vhca-features)

vhca-src := $(src)/drivers/vhca
include $(vhca-src)/Makefile
# A module cannot select what the kernel lacks.
vhca-y := $(filter-out $(if $(CONFIG_MMU_NOTIFIER),,hca/stale.o),$(vhca-y))
vhca-y := $(addprefix drivers/vhca/,$(vhca-y))

# The DKMS package has no tests. They resize CQs, which later kernels let only processes do.
vhca-tests := $(if $(findstring RESIZE_USER_CQ,$(vhca-features)),,$(wildcard $(src)/kunit/*.c))
ifneq ($(and $(CONFIG_KUNIT),$(vhca-tests)),)
obj-m += vhca_kunit.o
vhca_kunit-y := $(filter-out %/channel_test.o %/check_test.o %/paging_test.o, \
	$(vhca-tests:$(src)/%.c=%.o))
vhca_kunit-$(CONFIG_INFINIBAND_ON_DEMAND_PAGING) += kunit/paging_test.o
vhca_kunit-$(CONFIG_VHCA_CHECK) += kunit/check_test.o
vhca_kunit-$(CONFIG_VHCA_PCI) += kunit/channel_test.o
endif
