/* For LD_PRELOAD: lets a test see a long time limit run out. Once the file $FAST_CLOCK exists, the
 * daemon's sleeps are SPEED times as short, and its clock is moved on by the rest. Time spent awake
 * is not stretched, or a short stall on a busy machine would look like a suspend. */
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SPEED 100
#define SECOND INT64_C(1000000000)

static int64_t skipped;

static int64_t to_nanos(const struct timespec *time)
{
	return time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec from_nanos(int64_t nanos)
{
	return (struct timespec){ nanos / SECOND, nanos % SECOND };
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	__typeof__(clock_gettime) *real;

	*(void **)&real = dlsym(RTLD_NEXT, "clock_gettime");
	int result = real(clock, now);

	if (clock == CLOCK_BOOTTIME)
		*now = from_nanos(to_nanos(now) + skipped);
	return result;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int ppoll(struct pollfd *watched, nfds_t count, const struct timespec *wait, const sigset_t *mask)
{
	__typeof__(ppoll) *real;
	const char *trigger = getenv("FAST_CLOCK");
	int speed = trigger && access(trigger, F_OK) == 0 ? SPEED : 1;
	struct timespec shortened = from_nanos(to_nanos(wait) / speed);

	*(void **)&real = dlsym(RTLD_NEXT, "ppoll");
	int ready = real(watched, count, &shortened, mask);

	if (!ready)
		skipped += to_nanos(wait) - to_nanos(&shortened);
	return ready;
}

/* A build with _FORTIFY_SOURCE may call this in place of ppoll(). */
/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,*-inconsistent-declaration-parameter-name) */
int __ppoll_chk(struct pollfd *watched, nfds_t count, const struct timespec *wait,
		const sigset_t *mask, size_t room)
{
	(void)room;
	return ppoll(watched, count, wait, mask);
}
