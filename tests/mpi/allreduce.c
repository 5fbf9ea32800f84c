// SPDX-License-Identifier: GPL-2.0
/* allreduce BYTES...: prints the microseconds of one MPI_Allreduce() of each size, in a line. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define SECONDS 0.3
#define WARM_UPS 3

/* The first word of the sum tells all ranks that the time of one is up. */
static double time_allreduce(int words)
{
	int *own = calloc(words, sizeof(*own)), *sum = calloc(words, sizeof(*sum));
	double start = 0;
	int calls;

	if (!own || !sum)
		MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
	for (calls = -WARM_UPS; !*sum; calls++) {
		if (!calls)
			start = MPI_Wtime();
		*own = calls > 0 && MPI_Wtime() > start + SECONDS;
		MPI_Allreduce(own, sum, words, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	}
	free(own);
	free(sum);
	return (MPI_Wtime() - start) * 1e6 / calls;
}

int main(int argc, char **argv)
{
	int rank;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int i = 1; i < argc; i++) {
		double took = time_allreduce(atoi(argv[i]) / sizeof(int) ?: 1);

		if (!rank)
			printf("%g%c", took, i == argc - 1 ? '\n' : ' ');
	}
	MPI_Finalize();
	return EXIT_SUCCESS;
}
