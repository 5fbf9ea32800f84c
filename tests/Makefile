# SPDX-License-Identifier: GPL-2.0
#
# make -C tests [O=DIR] verbs-test     DIR/verbs-test, to be run where vhca0 is

O ?= build
CFLAGS ?= -O2 -g
TEST_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -MMD -MP -I.

VERBS_OBJS := $(patsubst %.c,$(O)/%.o,harness.c $(sort $(wildcard verbs/*.c)))

.PHONY: verbs-test clean
verbs-test: $(O)/verbs-test

$(O)/verbs-test: $(VERBS_OBJS)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -o $@ $^ -libverbs

$(VERBS_OBJS): $(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(CC) $(TEST_CFLAGS) -I../include $(CPPFLAGS) $(CFLAGS) -pthread -c -o $@ $<

clean::
	$(RM) $(O)/verbs-test $(VERBS_OBJS) $(VERBS_OBJS:.o=.d)

-include $(VERBS_OBJS:.o=.d)
-include device/rules.mk
-include daemon/rules.mk
-include fuzz/rules.mk
