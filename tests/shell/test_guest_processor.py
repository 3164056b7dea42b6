"""What a program sees of the guest's processor and memory, whose handling is tuned for speed."""

import subprocess

import pytest

pytestmark = pytest.mark.guest

# Two threads share one process of the host. Each keeps a value of its own in a register through
# sleeps and through signals, whose handler clears that register.
KEEPS_REGISTERS = r"""
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void clear(int signal) { __asm__ volatile("pxor %%xmm5, %%xmm5" ::: "xmm5"); }

static long is_kept(long value, long call, long first, long second)
{
    long after;
    __asm__ volatile("movq %2, %%xmm5; syscall; movq %%xmm5, %0"
                     : "=r"(after), "+a"(call) : "r"(value), "D"(first), "S"(second)
                     : "rcx", "r11", "xmm5", "memory");
    return after == value;
}

static void *count_kept(void *own)
{
    struct timespec nap = { 0, 1000000 };
    long kept = 0;
    for (int i = 0; i < 50; i++) {
        kept += is_kept((long)own, SYS_nanosleep, (long)&nap, 0);
        kept += is_kept((long)own, SYS_tkill, syscall(SYS_gettid), SIGUSR1);
    }
    return (void *)kept;
}

int main(void)
{
    pthread_t other;
    void *ours, *theirs;
    signal(SIGUSR1, clear);
    pthread_create(&other, NULL, count_kept, (void *)111);
    ours = count_kept((void *)222);
    pthread_join(other, &theirs);
    printf("%ld %ld\n", (long)ours, (long)theirs);
}
"""


def test_each_thread_keeps_its_floating_point_registers(shell, here):
    (here / "keeps.c").write_text(KEEPS_REGISTERS)
    subprocess.run(["gcc", "-O2", "-pthread", "keeps.c", "-o", "keeps"], check=True)
    assert shell("./keeps").stdout == "100 100\n"


def test_every_boot_has_the_same_memory(shell):
    """Wherever the host happens to put the kernel's heap."""
    totals = {shell("grep MemTotal /proc/meminfo").stdout for _ in range(3)}
    assert len(totals) == 1
    assert int(totals.pop().split()[1]) > 2_000_000
