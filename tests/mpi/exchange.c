// SPDX-License-Identifier: GPL-2.0
/*
 * Two MPI ranks exchange messages, and check every word. The sizes reach from
 * those that travel inline, through eager copies, to a rendezvous.
 */

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_WORDS	(1 << 20)
#define BURST		64
#define BURST_WORDS	300

static const int sizes[] = { 0, 1, 15, 250, 1025, 2049, 16385, 262147, MAX_WORDS };
static uint32_t outgoing[MAX_WORDS], incoming[MAX_WORDS + 1];
static long checked;
static int rank, peer;

/* Differs by sender, message and position, so a misplaced word shows. */
static uint32_t word(int sender, int tag, int index)
{
	return (index + 1) * 2654435761u + tag * 2 + sender;
}

static void fill(uint32_t *buffer, int tag, int words)
{
	for (int i = 0; i < words; i++)
		buffer[i] = word(rank, tag, i);
}

static void expect(const char *what, int tag, uint32_t actual, uint32_t expected)
{
	if (actual == expected)
		return;
	fprintf(stderr, "rank %d, message %d: %s is %#x, not %#x\n",
		rank, tag, what, actual, expected);
	MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

static void receive(int tag, int words)
{
	MPI_Status status;
	int count;

	memset(incoming, 0, (words + 1) * sizeof(*incoming));
	MPI_Recv(incoming, words + 1, MPI_UINT32_T, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
	MPI_Get_count(&status, MPI_UINT32_T, &count);
	expect("the tag", tag, status.MPI_TAG, tag);
	expect("the length", tag, count, words);
	for (int i = 0; i < words; i++)
		expect("a word", tag, incoming[i], word(peer, tag, i));
	expect("the word after the end", tag, incoming[words], 0);
	checked += words * sizeof(*incoming);
}

static void exchange_each_size(void)
{
	MPI_Request request;

	for (size_t tag = 0; tag < sizeof(sizes) / sizeof(*sizes); tag++) {
		fill(outgoing, tag, sizes[tag]);
		MPI_Isend(outgoing, sizes[tag], MPI_UINT32_T, peer, tag, MPI_COMM_WORLD, &request);
		receive(tag, sizes[tag]);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
	}
}

/* Messages that are sent before their receives still arrive in order. */
static void exchange_a_burst(void)
{
	MPI_Request requests[BURST];

	for (int tag = 0; tag < BURST; tag++) {
		uint32_t *buffer = outgoing + tag * BURST_WORDS;

		fill(buffer, tag, BURST_WORDS);
		MPI_Isend(buffer, BURST_WORDS, MPI_UINT32_T, peer, tag, MPI_COMM_WORLD,
			  &requests[tag]);
	}
	for (int tag = 0; tag < BURST; tag++)
		receive(tag, BURST_WORDS);
	MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
	long total;
	int ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	expect("the number of ranks", 0, ranks, 2);
	peer = !rank;

	exchange_each_size();
	exchange_a_burst();

	MPI_Allreduce(&checked, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	if (!rank)
		printf("%ld bytes arrived intact\n", total);
	MPI_Finalize();
	return EXIT_SUCCESS;
}
