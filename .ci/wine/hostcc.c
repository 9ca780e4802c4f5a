// hostcc is the C compiler of tests that run under Wine. A Windows program
// cannot wait for a Linux one in the usual way, so this runs the host's MinGW
// through Wine's own entry point, and passes on its output and status.

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static void *wineFunction(const char *library, const char *name) {
	void *f = (void *)GetProcAddress(GetModuleHandleA(library), name);
	if (!f) {
		fprintf(stderr, "hostcc: %s has no %s; this program needs Wine 6 or later\n", library, name);
		exit(1);
	}
	return f;
}

// hostArgument rewrites the path, if any, that ends an argument such as -IC:\x.
static char *hostArgument(char *arg) {
	char *colon = strchr(arg, ':');
	if (!colon || colon == arg || !isalpha((unsigned char)colon[-1]) || (colon[1] != '\\' && colon[1] != '/'))
		return arg;

	char *(CDECL *unixName)(const WCHAR *) = wineFunction("kernel32", "wine_get_unix_file_name");
	static WCHAR wide[32768];
	char *path = MultiByteToWideChar(CP_ACP, 0, colon - 1, -1, wide, ARRAYSIZE(wide)) ? unixName(wide) : NULL;
	char *out = path ? malloc(strlen(arg) + strlen(path) + 1) : NULL;
	if (!out) {
		fprintf(stderr, "hostcc: %s has no path on the host\n", arg);
		exit(1);
	}
	sprintf(out, "%.*s%s", (int)(colon - 1 - arg), arg, path);
	return out;
}

int main(int argc, char **argv) {
	char dir[MAX_PATH], log[MAX_PATH], cwd[MAX_PATH];
	char **args = calloc(argc + 6, sizeof *args);
	if (!args || !GetCurrentDirectoryA(sizeof cwd, cwd) || !GetTempPathA(sizeof dir, dir) || !GetTempFileNameA(dir, "cc", 0, log)) {
		fprintf(stderr, "hostcc: cannot make a log file: error %lu\n", GetLastError());
		return 1;
	}

	int n = 0;
	args[n++] = "/bin/sh";
	args[n++] = "-c";
	args[n++] = "exec >\"$0\" 2>&1; unset TMP TEMP; cd \"$1\" && shift && exec x86_64-w64-mingw32-gcc \"$@\"";
	args[n++] = hostArgument(log);
	args[n++] = hostArgument(cwd);
	for (int i = 1; i < argc; i++)
		args[n++] = hostArgument(argv[i]);

	LONG (WINAPI *spawn)(char *const[], int wait) = wineFunction("ntdll", "__wine_unix_spawnvp");
	LONG status = spawn(args, TRUE);

	FILE *f = fopen(log, "rb");
	if (f) {
		for (int c; (c = getc(f)) != EOF;)
			putchar(c);
		fclose(f);
	}
	DeleteFileA(log);
	return status != 0;
}
