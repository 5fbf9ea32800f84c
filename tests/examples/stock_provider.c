// SPDX-License-Identifier: GPL-2.0
/* A process has libvhca switched off, so a check sees much less of it. */
#include <stdlib.h>

#include "example.h"

static void cured(struct options *options)
{
	struct pair pair;

	open_pair(&pair, options);
	fill_messages(&pair);
	post_receives(&pair);
	for (int n = 0; n < options->count; n++)
		must_post(post(&pair.client, n, IBV_SEND_SIGNALED));
	await_sends(&pair.client, options->count);
	verify_messages(&pair);
	close_pair(&pair);
}

static void wrong(struct options *options)
{
	setenv("VHCA_NO_LIBRARY", "1", 1);
	cured(options);
}

EXAMPLE(stock_provider) = { "stock-provider", wrong, cured };
