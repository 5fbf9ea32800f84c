# SPDX-License-Identifier: GPL-2.0

ccflags-y += -I$(src)/include -I$(src)/drivers/vhca

# Distribution kernels backport, so ask the headers and not the version number.
# compat.h is the only reader of these.
vhca-has = $(shell grep -A1 -F '$(2)' $(srctree)/include/$(1) | grep -qF '$(3)' && echo -D$(4))
vhca-features := \
	$(call vhca-has,rdma/ib_verbs.h,*create_cq,uverbs_attr_bundle,HAVE_CREATE_CQ_ATTRS) \
	$(call vhca-has,rdma/ib_verbs.h,IB_DEVICE_FLUSH_GLOBAL =,FLUSH,HAVE_FLUSH) \
	$(call vhca-has,rdma/ib_verbs.h,*fill_res_srq_entry,ib_srq,HAVE_FILL_RES_SRQ) \
	$(call vhca-has,net/udp_tunnel.h,void setup_udp_tunnel_sock,sock *sk,HAVE_UDP_TUNNEL_SK) \
	$(call vhca-has,rdma/ib_verbs.h,*resize_user_cq,unsigned int,HAVE_RESIZE_USER_CQ) \
	$(call vhca-has,rdma/ib_verbs.h,struct ib_dmah {,struct,HAVE_DMAH) \
	$(call vhca-has,rdma/ib_umem.h,*ib_umem_get_va,struct,HAVE_UMEM_GET_VA) \
	$(call vhca-has,linux/hrtimer.h,void hrtimer_setup,struct,HAVE_HRTIMER_SETUP) \
	$(call vhca-has,linux/irq.h,IRQ_MOVE_PCNTXT,<<,HAVE_IRQ_MOVE_PCNTXT) \
	$(if $(wildcard $(srctree)/include/net/ipv6_stubs.h),-DHAVE_IPV6_STUBS_H) \
	$(if $(wildcard $(srctree)/include/linux/unaligned.h),-DHAVE_LINUX_UNALIGNED_H) \
	$(if $(wildcard $(srctree)/include/rdma/iter.h),-DHAVE_RDMA_ITER_H)
ccflags-y += $(vhca-features)

vhca-hca := abi check cmd core_cq cq dma driver eq fault limit post ring \
	$(addprefix verbs/,ah flush mcast mr pd port qp srq stats user) \
	$(addprefix debugfs/,debugfs faults findings settings status text)
# Every source of the device, for as long as it is being rearranged.
vhca-device := $(patsubst $(src)/%.c,%.o,$(wildcard $(src)/drivers/vhca/device/*.c $(src)/drivers/vhca/device/*/*.c))
vhca-pci := channel ether pci
vhca-virtual := host irq netdev socket tx virtual

obj-m += vhca.o
vhca-y := drivers/vhca/module.o \
	$(vhca-hca:%=drivers/vhca/hca/%.o) \
	$(vhca-device) \
	$(vhca-pci:%=drivers/vhca/bus/pci/%.o) \
	$(vhca-virtual:%=drivers/vhca/bus/virtual/%.o)

# The device finds its host's "host_env.h" on the include path.
ccflags-y += -I$(src)/drivers/vhca/bus/virtual

# The DKMS package has no tests. They resize CQs, which later kernels let only processes do.
vhca-tests := $(if $(findstring RESIZE_USER_CQ,$(vhca-features)),,$(wildcard $(src)/kunit/*.c))
ifneq ($(and $(CONFIG_KUNIT),$(vhca-tests)),)
obj-m += vhca_kunit.o
vhca_kunit-y := $(patsubst $(src)/%.c,%.o,$(vhca-tests))
endif
