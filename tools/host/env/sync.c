// SPDX-License-Identifier: GPL-2.0

#include <stdio.h>
#include <stdlib.h>

#include "sync.h"

struct host_context host_context;
u64 host_lookups;

void host_bug(const char *what)
{
	fprintf(stderr, "vhca: bug in the device: %s\n", what);
	abort();
}
