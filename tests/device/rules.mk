# SPDX-License-Identifier: GPL-2.0
#
# make -C tests [O=DIR] device-test    DIR/device-test, which needs no kernel

# Relative to the top of the tree.
DEVICE_SOURCES := tests/harness.c $(patsubst ../%,%,$(sort $(wildcard \
	../drivers/vhca/device/*.c ../drivers/vhca/device/*/*.c ../tools/host/*.c \
	../tools/host/env/*.c ../tests/device/*.c ../tests/device/rig/*.c)))
DEVICE_OBJS := $(DEVICE_SOURCES:%.c=$(O)/sanitized/%.o)

DEVICE_SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# The device is written in the kernel's dialect, and for its warnings.
DEVICE_CFLAGS := -I../include -iquote ../drivers/vhca -iquote ../tools/host -fno-strict-aliasing \
	-Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers -Wno-sign-compare
# Calls within the device at which a test can step in.
DEVICE_WRAPPED := vdev_responder_receive vdev_ring_copy_sleeping

.PHONY: device-test
device-test: $(O)/device-test

$(O)/device-test: $(DEVICE_OBJS)
	$(CC) $(CFLAGS) $(DEVICE_SANITIZE) $(LDFLAGS) $(DEVICE_WRAPPED:%=-Wl,--wrap=%) -o $@ $^ -lz

$(DEVICE_OBJS): $(O)/sanitized/%.o: ../%.c Makefile device/rules.mk
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $(DEVICE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(DEVICE_SANITIZE) -c -o $@ $<

clean::
	$(RM) $(O)/device-test $(DEVICE_OBJS) $(DEVICE_OBJS:.o=.d)

-include $(DEVICE_OBJS:.o=.d)
