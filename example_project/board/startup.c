/* Start-up for a Cortex-M under QEMU, with output and the exit status through semihosting. */
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

extern uint32_t data_load[], data_start[], data_end[], bss_end[], stack_top[];
void initialise_monitor_handles(void);
int main(void);
void reset(void);

void reset(void)
{
    uint32_t *to = data_start;
    int status;
#ifdef __ARM_FP
    *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* CPACR: turn the FPU on */
    __asm__ volatile("dsb\n isb" ::: "memory");
#endif
    for (const uint32_t *from = data_load; to < data_end;) *to++ = *from++;
    while (to < bss_end) *to++ = 0;
    initialise_monitor_handles();
    status = main();
    fflush(stdout);
    _exit(status);
}

static void fault(void) { _exit(99); }

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
