// SPDX-License-Identifier: GPL-2.0
/* vhcad's command line. */

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon.h"

#define EXIT_USAGE 2
#define MIB BIT_ULL(20)
#define GIB BIT_ULL(30)
#define MAX_MEMORY (1024 * GIB)
#define FEWEST_VECTORS 3

static const char help[] =
	"Usage: vhcad [OPTION...] PATH...\n"
	"\n"
	"Be the device of vhca's PCI functions, for one QEMU guest per PATH. Creates\n"
	"PATH.ram and PATH.socket, prints \"ready\", and serves until a signal ends it.\n"
	"Start each guest with:\n"
	"\n"
	"  -m SIZE -machine memory-backend=ram\n"
	"  -object memory-backend-file,id=ram,size=SIZE,share=on,mem-path=PATH.ram\n"
	"  -chardev socket,id=vhcad,path=PATH.socket\n"
	"  -device ivshmem-doorbell,chardev=vhcad,vectors=N\n"
	"  -device loader,addr=0x4f0,data=0,data-len=4\n"
	"\n"
	"  --memory SIZE    of each guest, in M or G (default 2G)\n"
	"  --below-4g SIZE  how much of it lies below 4 GiB (default: as on QEMU's \"pc\")\n"
	"  --vectors N      two more than a guest has CPUs (3 to 66; default 4)\n"
	"  --look-us N      how long to look for more work before sleeping (default 50)\n";

static struct guest guests[MAX_GUESTS];

static u64 parse(const char *option, const char *text, u64 least, u64 most, bool is_size)
{
	char *end;
	u64 value = strtoull(text, &end, 10), unit = is_size ? MIB : 1;

	if (is_size && *end && strchr("MmGg", *end))
		unit = toupper(*end++) == 'G' ? GIB : MIB;
	if (!isdigit((unsigned char)*text) || *end || value > most / unit || value * unit < least)
		errx(EXIT_USAGE, "--%s takes %llu to %llu%s, not '%s'", option,
		     least / (is_size ? MIB : 1), most / (is_size ? MIB : 1), is_size ? "M" : "",
		     text);
	return value * unit;
}

static void close_guests(void)
{
	for (int i = 0; i < MAX_GUESTS; i++)
		guest_close(&guests[i]);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "memory", required_argument, NULL, 'm' },
		{ "below-4g", required_argument, NULL, 'b' },
		{ "vectors", required_argument, NULL, 'v' },
		{ "look-us", required_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	u64 size = 2 * GIB, below_4g = 0, vectors = 4, look_us = 50;
	int option, count;

	/* getopt_long() starts its messages with argv[0]. */
	argv[0] = program_invocation_short_name;
	while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
		if (option == 'm')
			size = parse("memory", optarg, MIB, MAX_MEMORY, true);
		else if (option == 'b')
			below_4g = parse("below-4g", optarg, MIB, 4 * GIB, true);
		else if (option == 'v')
			vectors = parse("vectors", optarg, FEWEST_VECTORS, MAX_VECTORS, false);
		else if (option == 'l')
			look_us = parse("look-us", optarg, 0, 1000000, false);
		else if (option == 'h')
			return fputs(help, stdout) < 0;
		else
			return EXIT_USAGE;
	}
	count = argc - optind;
	if (count < 1 || count > MAX_GUESTS)
		errx(EXIT_USAGE, "give 1 to %d PATHs; see --help", MAX_GUESTS);
	if (below_4g > size)
		errx(EXIT_USAGE, "--below-4g is more than --memory");
	if (!below_4g)
		below_4g = size < 7 * GIB / 2 ? size : 3 * GIB;

	/* Whoever can connect can read the guest's memory. */
	umask(077);
	atexit(close_guests);
	for (int i = 0; i < count; i++) {
		guests[i].size = size;
		guests[i].below_4g = below_4g;
		/* The upper half of the address space, so as to differ from any real pointer. */
		guests[i].location = BIT_ULL(63) + i * MAX_MEMORY;
		guest_open(&guests[i], argv[optind + i]);
	}
	serve(guests, count, vectors, look_us * NSEC_PER_USEC);
	return EXIT_SUCCESS;
}
