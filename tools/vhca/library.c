// SPDX-License-Identifier: GPL-2.0
/*
 * Having libibverbs load the libvhca of a build tree.
 *
 * Every verbs program prints a warning if it cannot load a library that /etc/libibverbs.d names.
 * So "up" installs a copy, which any user can read, and which outlasts the build tree and a reboot.
 *
 * The copy is laid out as by "make install-library". All ways of installing use the same link in
 * /etc, so there is one library at most, and the link's target tells who installed it.
 */

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system.h"

#define CONFIG_DIR "/etc/libibverbs.d"
#define CONFIG_LINK CONFIG_DIR "/vhca.driver"
#define LIBRARY "libvhca.so"

/* Not in /var, which is often mounted noexec. */
#define COPY_PARENT "/usr/local/lib"
#define COPY_DIR COPY_PARENT "/vhca-up"
#define COPY_LIBRARY COPY_DIR "/" LIBRARY
#define COPY_CONFIG COPY_DIR "/vhca.driver"
#define COPY_PARTIAL COPY_DIR "/partial"
#define MADE_CONFIG_DIR COPY_DIR "/made-libibverbs.d"

static const char config[] = "driver " COPY_DIR "/libvhca\n";

static const char *name_for_abi(int abi)
{
	return format(COPY_DIR "/libvhca-rdmav%d.so", abi);
}

static bool link_is_ours(void)
{
	char target[PATH_MAX] = "";

	return readlink(CONFIG_LINK, target, sizeof(target) - 1) > 0 &&
	       !strcmp(target, COPY_CONFIG);
}

/* Returns the file's bytes, which the caller frees, or NULL. */
static char *read_file(const char *path, size_t *size)
{
	FILE *file = fopen(path, "re");
	struct stat status;
	char *bytes = NULL;

	if (!file)
		return NULL;
	if (!fstat(fileno(file), &status)) {
		*size = status.st_size;
		bytes = allocated(malloc(*size + 1));
		if (fread(bytes, 1, *size, file) != *size) {
			free(bytes);
			bytes = NULL;
		}
	}
	fclose(file);
	return bytes;
}

/* Replaces by a rename: a process keeps the old file that it has mapped, and none sees a part. */
static void put_file(const char *path, const char *bytes, size_t size)
{
	size_t old_size;
	char *old = read_file(path, &old_size);
	bool is_same = old && old_size == size && !memcmp(old, bytes, size);
	FILE *file;

	free(old);
	if (is_same)
		return;
	file = fopen(COPY_PARTIAL, "we");
	if (!file || fwrite(bytes, 1, size, file) != size || fflush(file) || fsync(fileno(file)) ||
	    fclose(file) || rename(COPY_PARTIAL, path))
		die("cannot write %s: %m", path);
}

static void make_dir(const char *path)
{
	if (mkdir(path, 0755) && errno != EEXIST)
		die("cannot create %s: %m", path);
}

static void make_link(const char *target, const char *path)
{
	if (symlink(target, path) && errno != EEXIST)
		die("cannot create %s: %m", path);
}

static void install_copy(const char *source)
{
	size_t size;
	char *bytes = read_file(source, &size);
	mode_t mask = umask(022);

	if (!bytes)
		die("cannot read %s: %m", source);
	make_dir(COPY_DIR);
	journal_add(JOURNAL_CREATED, COPY_DIR);
	put_file(COPY_LIBRARY, bytes, size);
	put_file(COPY_CONFIG, config, strlen(config));
	for (int abi = FIRST_ABI; abi <= LAST_ABI; abi++)
		make_link(LIBRARY, name_for_abi(abi));

	if (!exists(CONFIG_DIR)) {
		put_file(MADE_CONFIG_DIR, "", 0);
		make_dir(CONFIG_DIR);
	}
	make_link(COPY_CONFIG, CONFIG_LINK);
	umask(mask);
	free(bytes);
}

/* Returns a directory that the copy needs and is read-only, as in an immutable image, or NULL. */
static const char *read_only_dir(void)
{
	if (access(COPY_PARENT, W_OK) && errno == EROFS)
		return COPY_PARENT;
	if (access("/etc", W_OK) && errno == EROFS)
		return "/etc";
	return NULL;
}

void library_install(void)
{
	struct stat status;
	const char *source;

	if (!lstat(CONFIG_LINK, &status) && !link_is_ours())
		return;
	source = module_sibling(LIBRARY);
	if (source && exists(source)) {
		const char *dir = read_only_dir();

		if (!dir)
			install_copy(source);
		else if (exists(CONFIG_LINK))
			say("programs keep the earlier copy of libvhca: %s is read-only", dir);
		else
			say("programs get the stock provider alone: %s is read-only", dir);
	} else if (!exists(CONFIG_LINK)) {
		say("programs get the stock provider alone: %s",
		    source ? format("there is no %s; \"make library\" builds it", source) :
			     "libvhca is not installed; \"make install-library\" does that");
	}
}

static void remove_path(const char *path)
{
	if (remove(path) && errno != ENOENT && errno != ENOTEMPTY)
		die("cannot remove %s: %m", path);
}

/*
 * A copy is recognised by the link in /etc, which outlasts a reboot, or by the journal, which
 * outlasts an installation that has replaced the link.
 */
void library_remove(void)
{
	if (link_is_ours())
		remove_path(CONFIG_LINK);
	else if (!journal_has(JOURNAL_CREATED, COPY_DIR))
		return;

	if (exists(MADE_CONFIG_DIR))
		remove_path(CONFIG_DIR);
	remove_path(MADE_CONFIG_DIR);
	for (int abi = FIRST_ABI; abi <= LAST_ABI; abi++)
		remove_path(name_for_abi(abi));
	remove_path(COPY_CONFIG);
	remove_path(COPY_LIBRARY);
	remove_path(COPY_PARTIAL);
	journal_drop(JOURNAL_CREATED, COPY_DIR);
	remove_path(COPY_DIR);
}
