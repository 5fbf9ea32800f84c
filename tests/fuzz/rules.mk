# SPDX-License-Identifier: GPL-2.0
#
# make -C tests [O=DIR] packet-fuzz queue-fuzz    in DIR; they need clang and its libFuzzer

FUZZ_CC ?= clang
FUZZERS := packet-fuzz queue-fuzz
FUZZ_RIG := adapter memory network peer qp queues random raw
FUZZ_SOURCES := $(filter drivers/% tools/%,$(DEVICE_SOURCES)) $(FUZZ_RIG:%=tests/device/rig/%.c) \
	$(addprefix tests/,$(sort $(wildcard fuzz/*.c)))
FUZZ_SHARED := $(FUZZ_SOURCES:%.c=$(O)/fuzzed/%.o)
fuzz-own = $(patsubst %.c,$(O)/fuzzed/tests/%.o,$(sort $(wildcard fuzz/$(1)/*.c)))
FUZZ_OBJS := $(FUZZ_SHARED) $(call fuzz-own,*)
# The rig's assertions that the fuzzer has no use for are left out with their callers.
FUZZ_CFLAGS := $(DEVICE_SANITIZE) -ffunction-sections -Wl,--gc-sections -Qunused-arguments \
	-Wno-c2x-extensions

# Only the device guides the fuzzer, and only by its edges. To trace comparisons is slow,
# and with pointers among them one seed would not give one run.
$(O)/fuzzed/drivers/%.o: FUZZ_GUIDE := -fsanitize-coverage=inline-8bit-counters,pc-table

.PHONY: $(FUZZERS)
$(FUZZERS): %: $(O)/%

$(O)/packet-fuzz: $(call fuzz-own,packet)
$(O)/queue-fuzz: $(call fuzz-own,queue)
$(FUZZERS:%=$(O)/%): $(FUZZ_SHARED)
	$(FUZZ_CC) $(CFLAGS) $(FUZZ_CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ -lz

$(FUZZ_OBJS): $(O)/fuzzed/%.o: ../%.c Makefile device/rules.mk fuzz/rules.mk
	@mkdir -p $(@D)
	$(FUZZ_CC) $(TEST_CFLAGS) $(DEVICE_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(FUZZ_CFLAGS) $(FUZZ_GUIDE) \
		-c -o $@ $<

clean::
	$(RM) $(FUZZERS:%=$(O)/%) $(FUZZ_OBJS) $(FUZZ_OBJS:.o=.d)

-include $(FUZZ_OBJS:.o=.d)
