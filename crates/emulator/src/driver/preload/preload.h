// What the three parts of the preloaded library share. `paths.c` gives the cards' files, `device.c`
// passes calls on a device file to the driver process, and `registers.c` does the same for loads
// and stores of mapped registers.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))

enum { MAX_CARDS = 32, ARGUMENT_BYTES = 128 };

// `protocol.rs` has the same numbers and layouts, and says what each field means.
enum {
    CALL_OPEN,
    CALL_IOCTL,
    CALL_MAP,
    CALL_READ_REGISTER,
    CALL_WRITE_REGISTER,
    CALL_FLUSH,
    CALL_OPEN_INTERRUPT
};
enum {
    STEP_NONE,
    STEP_SEND_MEMORY,
    STEP_COPY_TO_FILE,
    STEP_COPY_FROM_FILE,
    STEP_MAP_FILE,
    STEP_MAP_REGISTERS,
    STEP_OPEN_INTERRUPT
};

struct request {
    uint32_t call, process;
    uint64_t client, first, second;
    unsigned char argument[ARGUMENT_BYTES];
};

struct reply {
    int32_t error;
    uint32_t step;
    uint64_t value, file, offset, size, nanoseconds;
    unsigned char argument[ARGUMENT_BYTES];
};

// The definition of a function that this library's own one hides. `slot` remembers it.
void *next_definition(void **slot, const char *name);
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *slot;                                                                         \
        (__typeof__(&name))next_definition(&slot, #name);                                          \
    })

// The driver's directory, which holds this library.
const char *driver_directory(void);

// Opens a card, as `open` does its device file. If that succeeds, it takes over `plain_file`.
int open_card(unsigned card, int flags, int plain_file);
// Returns when every card has dealt with the processes that have ended, so that sysfs no longer
// lists them.
void flush_cards(void);
// Makes one call of the driver, and returns 0 or an errno. It may be used in a signal handler.
int call_driver(unsigned card, struct request *request, struct reply *reply);

// Reserves addresses through which the card's registers from `address` on can be read and written.
void *map_registers(unsigned card, uint64_t address, size_t size);
void forget_registers(const void *start, size_t size);

#pragma GCC visibility pop
