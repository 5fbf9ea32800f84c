// SPDX-License-Identifier: GPL-2.0
/* A collective of two ranks, by Open MPI on libfabric, which is held to one device. */

#include "bench.h"

/* By default libfabric sizes its CQ for 256 ranks, which is more than rxe allows. */
#define FABRIC "OMPI_MCA_mtl_ofi_provider_include='verbs;ofi_rxm' FI_UNIVERSE_SIZE=2"
#define MPIRUN "mpirun.openmpi --allow-run-as-root --host localhost:2 --mca pml cm --mca mtl ofi"

void measure_mpi(void)
{
	for_each_device() {
		const char *line = run("%s FI_VERBS_DEVICE_NAME=%s %s mpi-allreduce 100 1000000",
				       FABRIC, devices[device].name, MPIRUN);
		double small, large;

		must(sscanf(line, "%lf %lf", &small, &large) == 2);
		record(ALLREDUCE_SMALL, device, small);
		record(ALLREDUCE_LARGE, device, large);
	}
}
