/*
 * Fails a node's file operations on demand. A test preloads this library, and controls it through a file that
 * the test and the node both map.
 *
 * The fault model: the chosen operation fails before it has any effect, with an error that it can really return. Either
 * only that operation fails, or all later operations fail too until the test lifts the fault. STALL makes writes wait
 * instead, and KILL ends the process. Stores through a mapping never fail.
 *
 *   FAULT_CONTROL  the shared file, which holds a struct control
 *   FAULT_PATHS    the folders whose files can fail, with colons between them
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* FileFaults.java has the same layout. */
struct control {
    atomic_int error;  /* an errno, STALL, KILL, or 0 for no fault */
    atomic_int lasts;  /* whether the operations after the first fail too */
    atomic_int seen;   /* the number of operations so far that can fail with this error */
    atomic_int spared; /* how many of those operations succeed before the first failure */
    char first[512];   /* the name and path of the first operation that failed */
};

enum { STALL = -1, KILL = -2 };

/* What an operation needs besides a working disk. These flags decide which faults can affect the operation. */
enum { NOTHING = 0, SPACE = 1, DESCRIPTOR = 2, DATA = 4, RIGHT_TO_DELETE = 8 };

static struct control *control;
static const char *folders;

__attribute__((constructor)) static void map_control(void)
{
    const char *file = getenv("FAULT_CONTROL");
    folders = getenv("FAULT_PATHS");
    if (file == NULL || folders == NULL) {
        return;
    }
    int descriptor = (int) syscall(SYS_open, file, O_RDWR);
    void *mapped = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mapped == MAP_FAILED) {
        abort();
    }
    close(descriptor);
    control = mapped;
}

static int can_have(int needs)
{
    int error = control == NULL ? 0 : control->error;
    return error == EIO || error == KILL || (error == ENOSPC && (needs & SPACE)) || (error == EMFILE && (needs & DESCRIPTOR))
           || (error == EPERM && (needs & RIGHT_TO_DELETE)) || (error == STALL && (needs & DATA));
}

static int is_watched(const char *path)
{
    for (const char *folder = folders; *folder != '\0'; folder += strspn(folder, ":")) {
        size_t length = strcspn(folder, ":");
        if (strncmp(path, folder, length) == 0) {
            return 1;
        }
        folder += length;
    }
    return 0;
}

/*
 * Returns nonzero, with errno set, if the operation must fail. Blocks during a STALL, and does not return from a KILL.
 */
static int fails(const char *operation, int needs, const char *path)
{
    if (!can_have(needs) || !is_watched(path)) {
        return 0;
    }
    int error = control->error;
    int number = control->seen++;
    if (number == control->spared) {
        snprintf(control->first, sizeof control->first, "%s %.480s", operation, path);
    }
    if (error == 0 || number < control->spared || (number > control->spared && !control->lasts)) {
        return 0;
    }
    if (error == KILL) {
        raise(SIGKILL);
    }
    while (control->error == STALL) {
        usleep(1000);
    }
    errno = error;
    return error != STALL;
}

static int fails_on(const char *operation, int needs, int descriptor)
{
    char link[32];
    char path[PATH_MAX] = "";
    if (!can_have(needs)) {
        return 0;
    }
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && fails(operation, needs, path);
}

/* Overrides a libc function. The override returns `failure` if `condition` holds, and otherwise calls the original. */
#define GUARD(type, name, parameters, arguments, condition, failure) \
    type name parameters                                             \
    {                                                                \
        static type(*real) parameters;                               \
        if (real == NULL) {                                          \
            real = dlsym(RTLD_NEXT, #name);                          \
        }                                                            \
        return (condition) ? (failure) : real arguments;             \
    }

GUARD(ssize_t, write, (int d, const void *b, size_t n), (d, b, n), fails_on("write", SPACE | DATA, d), -1)
GUARD(ssize_t, writev, (int d, const struct iovec *v, int n), (d, v, n), fails_on("write", SPACE | DATA, d), -1)
GUARD(ssize_t, pwrite64, (int d, const void *b, size_t n, off64_t o), (d, b, n, o), fails_on("write", SPACE | DATA, d), -1)
GUARD(ssize_t, sendfile64, (int d, int from, off64_t *o, size_t n), (d, from, o, n), fails_on("copy to", SPACE | DATA, d), -1)
GUARD(ssize_t, read, (int d, void *b, size_t n), (d, b, n), fails_on("read", NOTHING, d), -1)
GUARD(ssize_t, pread64, (int d, void *b, size_t n, off64_t o), (d, b, n, o), fails_on("read", NOTHING, d), -1)
GUARD(int, ftruncate64, (int d, off64_t n), (d, n), fails_on("resize", SPACE, d), -1)
GUARD(int, posix_fallocate, (int d, off_t o, off_t n), (d, o, n), fails_on("allocate", SPACE, d), errno)
GUARD(int, fsync, (int d), (d), fails_on("sync", SPACE, d), -1)
GUARD(int, fdatasync, (int d), (d), fails_on("sync", SPACE, d), -1)
GUARD(int, mkdir, (const char *p, mode_t m), (p, m), access(p, F_OK) != 0 && fails("mkdir", SPACE, p), -1)
GUARD(int, link, (const char *from, const char *p), (from, p), fails("link", SPACE, p), -1)
GUARD(int, rename, (const char *from, const char *p), (from, p), fails("rename to", SPACE, p), -1)
GUARD(int, unlink, (const char *p), (p), fails("unlink", RIGHT_TO_DELETE, p), -1)
GUARD(int, rmdir, (const char *p), (p), fails("rmdir", NOTHING, p), -1)
GUARD(DIR *, opendir, (const char *p), (p), fails("list", DESCRIPTOR, p), NULL)

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (fails("open", DESCRIPTOR | ((flags & O_CREAT) ? SPACE : NOTHING), path)) {
        return -1;
    }
    return (int) syscall(SYS_open, path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));
