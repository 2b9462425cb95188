// Waits for the clock, which software emulation does not have.
#ifndef XCLHOST_AP_UTILS_H
#define XCLHOST_AP_UTILS_H

#define ap_wait() ((void)0)
#define ap_wait_n(cycles) ((void)(cycles))
#define ap_wait_until(condition)                                                                   \
    do {                                                                                           \
    } while (!(condition))

#endif
