// SPDX-License-Identifier: GPL-2.0

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#include "table.h"

static uint32_t vhca_table_end(struct vhca_table *table)
{
	return __atomic_load_n(&table->end, __ATOMIC_RELAXED);
}

static void vhca_table_extend(struct vhca_table *table, uint32_t end)
{
	uint32_t old = vhca_table_end(table);

	while (old < end && !__atomic_compare_exchange_n(&table->end, &old, end, false,
							 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
}

void **vhca_table_slot(struct vhca_table *table, uint32_t number)
{
	void ***place, **page, **fresh;

	if (number / VHCA_TABLE_PAGE_ENTRIES >= VHCA_TABLE_PAGES)
		return NULL;

	place = &table->pages[number / VHCA_TABLE_PAGE_ENTRIES];
	page = __atomic_load_n(place, __ATOMIC_ACQUIRE);
	if (!page) {
		vhca_table_extend(table, number / VHCA_TABLE_PAGE_ENTRIES + 1);
		fresh = calloc(VHCA_TABLE_PAGE_ENTRIES, sizeof(*fresh));
		if (__atomic_compare_exchange_n(place, &page, fresh, false, __ATOMIC_ACQ_REL,
						__ATOMIC_ACQUIRE))
			page = fresh;
		else
			free(fresh);
	}
	return page ? &page[number % VHCA_TABLE_PAGE_ENTRIES] : NULL;
}

int vhca_table_set(struct vhca_table *table, uint32_t number, void *entry)
{
	void **slot = vhca_table_slot(table, number);

	if (!slot)
		return ENOMEM;

	__atomic_store_n(slot, entry, __ATOMIC_RELEASE);
	return 0;
}

void vhca_table_remove(struct vhca_table *table, uint32_t number, void *entry)
{
	__atomic_compare_exchange_n(vhca_table_slot(table, number), &entry, NULL, false,
				    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

void *vhca_table_first(struct vhca_table *table)
{
	void *entry = NULL;

	for (uint32_t i = 0; !entry && i < vhca_table_end(table); i++)
		for (uint32_t j = 0; !entry && table->pages[i] && j < VHCA_TABLE_PAGE_ENTRIES; j++)
			entry = vhca_table_get(table, i * VHCA_TABLE_PAGE_ENTRIES + j);
	return entry;
}

void vhca_table_for_each(struct vhca_table *table, void (*visit)(void *entry))
{
	for (uint32_t i = 0; i < vhca_table_end(table); i++)
		for (uint32_t j = 0; table->pages[i] && j < VHCA_TABLE_PAGE_ENTRIES; j++)
			if (table->pages[i][j])
				visit(table->pages[i][j]);
}

void vhca_table_clear(struct vhca_table *table)
{
	for (uint32_t i = 0; i < vhca_table_end(table); i++) {
		if (table->pages[i]) {
			free(table->pages[i]);
			table->pages[i] = NULL;
		}
	}
}
