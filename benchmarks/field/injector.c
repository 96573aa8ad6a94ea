/* Preloaded into a station's process, to bring on a fault at its Nth step.
 *
 * A step is a sync, a rename, a deletion, a truncation or the first of a run of writes, in one
 * folder; or the first of a run of sends. With a pulled card it is a read in that folder instead.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define OTHER (-1)
#define SENT (-2)
#define YEARS (20 * 365L * 86400)

enum { /* as `Fault` in processes.py */
  NONE, KILL, POWER_CUT, FULL_DISK, FAILED_WRITE, CARD_PULLED, CLOCK_BACK, CLOCK_ON, LYING_DISK
};

/* What a write replaced, until its file is synced. */
struct unsynced {
  struct unsynced *earlier;
  ino_t file;
  int descriptor; /* never closed, as that would drop SQLite's locks on the file */
  off_t offset;
  size_t size;
  char before[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char folder[PATH_MAX];
static int fault, due, steps, last_written = OTHER;
static struct unsynced *latest;

void arm(const char *where, int kind, int step, int seed) {
  snprintf(folder, sizeof folder, "%s/", where);
  fault = kind, due = step;
  srand(seed);
}

int steps_taken(void) { return steps; }

/* Of the writes that were not synced, a random half never reached the disk. */
void cut_power(void) {
  for (struct unsynced *each = latest; each; each = each->earlier)
    if (each->file && rand() % 2)
      REAL(pwrite64)(each->descriptor, each->before, each->size, each->offset);
}

static int is_watched(const char *path) {
  return folder[0] && !strncmp(path, folder, strlen(folder) - 1) && !strstr(path, "-shm") &&
         !strstr(path, ".lock");
}

static int is_open_there(int descriptor) {
  char link[32], path[PATH_MAX] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return folder[0] && readlink(link, path, sizeof path - 1) > 0 && is_watched(path);
}

static int fail(int cause) {
  errno = cause;
  return -1;
}

/* Takes the file that is written. Returns -1 if the call is to fail. A full disk stays full. */
static int step(int written) {
  if (fault == CARD_PULLED) return 0;
  pthread_mutex_lock(&lock);
  int strikes = (written == OTHER || written != last_written) && ++steps == due;
  last_written = written;
  if (strikes && (fault == POWER_CUT || fault == LYING_DISK)) cut_power();
  if (strikes && (fault == POWER_CUT || fault == LYING_DISK || fault == KILL)) raise(SIGKILL);
  pthread_mutex_unlock(&lock);
  if (fault == FULL_DISK && steps >= due && written >= 0) return fail(ENOSPC);
  return fault == FAILED_WRITE && strikes ? fail(EIO) : 0;
}

static void remember(int descriptor, size_t size, off_t offset) {
  struct stat status;
  char link[32];
  if ((fault != POWER_CUT && fault != LYING_DISK) || fstat(descriptor, &status)) return;
  struct unsynced *new = calloc(1, sizeof *new + size), *twin;
  pthread_mutex_lock(&lock);
  for (twin = latest; twin && twin->file != status.st_ino;) twin = twin->earlier;
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  *new = (struct unsynced){
      latest, status.st_ino, twin ? twin->descriptor : open(link, O_RDWR), offset, size};
  if (pread(new->descriptor, new->before, size, offset) >= 0) latest = new;
  pthread_mutex_unlock(&lock);
}

/* No real sync is made: the machine stays up, and only `cut_power` loses anything. */
static int synced(int descriptor) {
  struct stat status;
  if (step(OTHER) || fstat(descriptor, &status)) return -1;
  pthread_mutex_lock(&lock);
  for (struct unsynced *each = latest; each && fault != LYING_DISK; each = each->earlier)
    if (each->file == status.st_ino) each->file = 0;
  pthread_mutex_unlock(&lock);
  return 0;
}

int fsync(int file) { return is_open_there(file) ? synced(file) : REAL(fsync)(file); }

int fdatasync(int file) { return is_open_there(file) ? synced(file) : REAL(fdatasync)(file); }

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
  if (is_open_there(file)) {
    if (step(file)) return -1;
    remember(file, size, offset);
  }
  return REAL(pwrite64)(file, data, size, offset);
}

ssize_t write(int file, const void *data, size_t size) {
  if (is_open_there(file)) {
    if (step(file)) return -1;
    remember(file, size, lseek(file, 0, SEEK_CUR));
  }
  return REAL(write)(file, data, size);
}

int ftruncate64(int file, off64_t size) {
  return is_open_there(file) && step(OTHER) ? -1 : REAL(ftruncate64)(file, size);
}

int rename(const char *old, const char *new) {
  return is_watched(new) && step(OTHER) ? -1 : REAL(rename)(old, new);
}

int unlink(const char *path) {
  return is_watched(path) && !access(path, F_OK) && step(OTHER) ? -1 : REAL(unlink)(path);
}

ssize_t send(int socket, const void *data, size_t size, int flags) {
  return folder[0] && size > 1 && step(SENT) ? -1 : REAL(send)(socket, data, size, flags);
}

/* The read that the card is pulled in gets half of its bytes. */
ssize_t read(int file, void *data, size_t size) {
  if (fault == CARD_PULLED && is_open_there(file)) {
    int number = __sync_add_and_fetch(&steps, 1);
    if (number > due) return fail(EIO);
    if (number == due) size = size > 1000 ? 500 : size / 2;
  }
  return REAL(read)(file, data, size);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
  static __typeof__(&clock_gettime) real;
  int result = (real ?: (real = REAL(clock_gettime)))(clock, now);
  if (clock == CLOCK_REALTIME && steps >= due)
    now->tv_sec += YEARS * ((fault == CLOCK_ON) - (fault == CLOCK_BACK));
  return result;
}
