# SPDX-License-Identifier: GPL-2.0
#
# make -C tests/mpi [O=DIR]     DIR/mpi-exchange and mpi-allreduce, for two ranks of Open MPI

O ?= ../build
CFLAGS ?= -O2 -g

.PHONY: all
all: $(O)/mpi-exchange $(O)/mpi-allreduce

$(O)/mpi-%: %.c Makefile
	@mkdir -p $(@D)
	mpicc.openmpi -std=gnu11 -Wall -Wextra -Werror $(CFLAGS) -o $@ $<
