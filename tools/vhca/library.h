/* SPDX-License-Identifier: GPL-2.0 */
/* Having libibverbs load the libvhca of a build tree. */
#ifndef VHCA_TOOL_LIBRARY_H
#define VHCA_TOOL_LIBRARY_H

/* Neither touches a library that "make install" or a package has installed. */
void library_install(void);
void library_remove(void);

#endif /* VHCA_TOOL_LIBRARY_H */
