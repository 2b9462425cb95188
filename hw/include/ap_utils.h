// Waits for the clock, which software emulation does not have.
#ifndef XCLHOST_AP_UTILS_H
#define XCLHOST_AP_UTILS_H

// It does nothing, but the estimate of a kernel's cycles counts its calls.
static inline void xclhost_wait(int cycles) { (void)cycles; }

#define ap_wait() xclhost_wait(1)
#define ap_wait_n(cycles) xclhost_wait(cycles)
#define ap_wait_until(condition)                                                                   \
    do {                                                                                           \
    } while (!(condition))

#endif
