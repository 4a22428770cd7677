/* Runs a fuzz target on each file of a directory, so that any compiler can replay the corpus. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "fuzz.h"

static void replay(const char *path)
{
	FILE *file = fopen(path, "rb");
	struct stat status;

	REQUIRE(file && fstat(fileno(file), &status) == 0);
	size_t size = (size_t)status.st_size;
	uint8_t *data = xmalloc(size); /* no spare byte, so that ASan sees a read past the end */

	REQUIRE(fread(data, 1, size, file) == size);
	fclose(file);
	fprintf(stderr, "%s\n", path);
	LLVMFuzzerTestOneInput(data, size);
	free(data);
}

int main(int argc, char **argv)
{
	glob_t inputs;

	REQUIRE(argc == 2 && chdir(argv[1]) == 0);
	REQUIRE(glob("*", 0, NULL, &inputs) == 0);
	for (size_t i = 0; i < inputs.gl_pathc; i++)
		replay(inputs.gl_pathv[i]);
	globfree(&inputs);
	return 0;
}
