# SPDX-License-Identifier: GPL-2.0
#
# make -C tests [O=DIR] daemon-test    DIR/daemon-test, and the DIR/vhcad that it starts

DAEMON_OBJS := $(patsubst ../%.c,$(O)/sanitized/%.o,$(sort $(wildcard ../tools/vhcad/*.c)))
DAEMON_TEST_OBJS := $(patsubst %.c,$(O)/sanitized/tests/%.o,$(sort $(wildcard daemon/*.c)))

.PHONY: daemon-test
daemon-test: $(O)/daemon-test $(O)/vhcad

$(O)/vhcad: $(DAEMON_OBJS) $(filter-out $(O)/sanitized/tests/%,$(DEVICE_OBJS))
	$(CC) $(CFLAGS) $(DEVICE_SANITIZE) $(LDFLAGS) -o $@ $^ -lz

$(O)/daemon-test: $(DAEMON_TEST_OBJS) $(O)/sanitized/tests/harness.o
	$(CC) $(CFLAGS) $(DEVICE_SANITIZE) $(LDFLAGS) -o $@ $^

$(DAEMON_OBJS) $(DAEMON_TEST_OBJS): $(O)/sanitized/%.o: ../%.c Makefile daemon/rules.mk
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) $(DEVICE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(DEVICE_SANITIZE) -c -o $@ $<

clean::
	$(RM) $(O)/daemon-test $(O)/vhcad $(DAEMON_OBJS) $(DAEMON_TEST_OBJS)
	$(RM) $(DAEMON_OBJS:.o=.d) $(DAEMON_TEST_OBJS:.o=.d)

-include $(DAEMON_OBJS:.o=.d) $(DAEMON_TEST_OBJS:.o=.d)
