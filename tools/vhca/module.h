/* SPDX-License-Identifier: GPL-2.0 */
/* Finding, loading and unloading kernel modules. */
#ifndef VHCA_TOOL_MODULE_H
#define VHCA_TOOL_MODULE_H

#include <stdbool.h>

#define MODULE_SYSFS "/sys/module/vhca"

/* The file to load vhca from, or NULL if it is installed. Ends the program if there is none. */
const char *module_find(void);
/* The path of @name beside $VHCA_MODULE, else in the build tree, else NULL. It may not exist. */
const char *module_sibling(const char *name);
void module_load(const char *file);
void module_unload(void);

/* Loads one of the kernel's own modules, if need be. @parameter may be NULL. */
void module_need(const char *name, const char *parameter);

#endif /* VHCA_TOOL_MODULE_H */
