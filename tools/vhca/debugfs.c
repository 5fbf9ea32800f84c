// SPDX-License-Identifier: GPL-2.0
/* A device's files in debugfs. */

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "system.h"

#define DEBUGFS "/sys/kernel/debug"

/* Searches by the device's index, since a directory keeps its name when its device is renamed. */
const char *debugfs_dir(const char *name)
{
	struct device device;
	glob_t found;

	if (!device_find(&device, name))
		die("there is no %s; run \"vhca up\", or name another device with -d", name);
	if (!exists(DEBUGFS "/vhca"))
		die("debugfs is needed; run \"mount -t debugfs none " DEBUGFS "\"");

	glob(DEBUGFS "/vhca/*", GLOB_PERIOD, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char index[16];

		if (read_line(format("%s/index", found.gl_pathv[i]), index, sizeof(index)) &&
		    strtoul(index, NULL, 10) == device.index)
			return found.gl_pathv[i];
	}
	die("%s has no directory in " DEBUGFS "/vhca that can be read", name);
}

char *debugfs_read(const char *dir, const char *file)
{
	const char *path = format("%s/%s", dir, file);
	FILE *stream = fopen(path, "re");
	char *text = NULL;
	size_t room = 0;
	ssize_t length = stream ? getdelim(&text, &room, '\0', stream) : -1;

	if (!stream || ferror(stream) || (length < 0 && !feof(stream)))
		die("cannot read %s: %m", path);
	fclose(stream);
	if (length >= 0)
		return text;
	free(text);
	return allocated(strdup(""));
}

void debugfs_die_of_last_error(const char *dir, const char *file)
{
	int error = errno;
	char cause[512];

	if (!read_line(format("%s/refusal", dir), cause, sizeof(cause)) || !*cause)
		snprintf(cause, sizeof(cause), "cannot write %s/%s: %s", dir, file,
			 strerror(error));
	if (error == EINVAL)
		die_of_usage("%s", cause);
	die("%s", cause);
}

void debugfs_write(const char *dir, const char *file, const char *line)
{
	const char *path = format("%s/%s", dir, file), *text = format("%s\n", line);
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0)
		die("cannot open %s: %m", path);
	if (write(fd, text, strlen(text)) < 0)
		debugfs_die_of_last_error(dir, file);
	close(fd);
}
