// xclhost for C: runs FPGA kernels on Alveo cards, on emulated cards, or on a GPU.
//
// A function that can fail returns a status, and `xclhost_last_error` then gives the cause and the
// remedy. A handle that is null, freed or of another type is such a failure. Any function may be
// called from any thread.
//
// cbindgen made this file from crates/capi/src. To make it again:
//     XCLHOST_TEST_UPDATE=1 cargo test --test header
// clang-format off

#ifndef XCLHOST_H
#define XCLHOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// An array with one copy on a device and one in pinned host memory, which launches keep in step.
typedef struct xclhost_buffer xclhost_buffer;

// The cards of a manifest with their images loaded, and its fallbacks.
typedef struct xclhost_devices xclhost_devices;

// A kernel, on all the devices that have it.
typedef struct xclhost_kernel xclhost_kernel;

// A launch that runs while the caller goes on.
typedef struct xclhost_launch xclhost_launch;

// A queue of launches on one compute unit. Use one for each thread.
typedef struct xclhost_slot xclhost_slot;

// `XCLHOST_OK`, or the kind of error. Later releases may add kinds.
typedef int32_t xclhost_status;

// What the bytes of a value or of a buffer's elements are. Their size is given beside it.
typedef int32_t xclhost_kind;

// One argument of a launch, such as `{XCLHOST_UNSIGNED, sizeof n, &n}` or `{XCLHOST_BUFFER, 0, buffer}`.
//
// An integer suits any integer parameter that can hold it, and a float suits `float`, `double` and `ap_fixed`.
typedef struct xclhost_argument {
    // What `value` is.
    xclhost_kind kind;
    // The bytes of a scalar. It is ignored for a buffer.
    size_t size;
    // The address of a scalar, or a buffer's handle.
    const void *value;
} xclhost_argument;

// The call succeeded.
#define XCLHOST_OK 0

// A file, a handle or an argument is wrong.
#define XCLHOST_ERROR_INPUT 1

// Software that is needed is missing or set up wrongly.
#define XCLHOST_ERROR_ENVIRONMENT 2

// A device or its driver refused.
#define XCLHOST_ERROR_DEVICE 3

// No device has the kernel that was asked for.
#define XCLHOST_ERROR_NO_KERNEL 4

// An emulated kernel crashed.
#define XCLHOST_ERROR_FAULT 5

// Work did not end in the time allowed.
#define XCLHOST_ERROR_TIMEOUT 6

// Another process, or something in this one, holds a card that would have to change.
#define XCLHOST_ERROR_BUSY 7

// The card's image has been swapped. Find the kernel again, and make new slots and buffers.
#define XCLHOST_ERROR_STALE 8

// xclhost itself has a bug.
#define XCLHOST_ERROR_INTERNAL 9

// A signed integer of 1, 2, 4 or 8 bytes.
#define XCLHOST_SIGNED 1

// An unsigned integer of 1, 2, 4 or 8 bytes, or a `bool`.
#define XCLHOST_UNSIGNED 2

// A `float` or a `double`.
#define XCLHOST_FLOAT 3

// Any other plain data, such as a struct. Only its size can be checked.
#define XCLHOST_BYTES 4

// A buffer, as an argument of a launch.
#define XCLHOST_BUFFER 5

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.2.0".
const char *xclhost_version(void);

// The message of this thread's last error, or "". It is valid until the thread's next error.
const char *xclhost_last_error(void);

// Frees a handle of any type. Null is ignored. Handles may be freed in any order, and freeing a buffer waits for the
// launches that use it.
xclhost_status xclhost_free(const void *handle);

// Reads a manifest, and programs the cards that do not hold their image.
xclhost_status xclhost_apply_manifest(const char *path, struct xclhost_devices **devices);

// Reads a manifest, and uses the cards that hold their images already. It never programs one.
xclhost_status xclhost_attach_manifest(const char *path, struct xclhost_devices **devices);

// Loads an image on one free card that it fits.
xclhost_status xclhost_load_xclbin(const char *path, struct xclhost_devices **devices);

// Finds a kernel by its name, or by `name:{unit}`: on the cards, or else among the fallbacks.
xclhost_status xclhost_find_kernel(const struct xclhost_devices *devices,
                                   const char *name,
                                   struct xclhost_kernel **kernel);

// Makes a slot on the kernel's compute unit that has the fewest, so that slots spread over all the devices.
xclhost_status xclhost_slot_new(const struct xclhost_kernel *kernel, struct xclhost_slot **slot);

// Describes the slot's device, for people. The text is valid until the slot is freed.
xclhost_status xclhost_slot_device(const struct xclhost_slot *slot, const char **description);

// Limits each wait for the slot's work. 0 means no limit, as at first. A kernel cannot be cancelled, so after a timeout
// the slot and the buffers that the launch used give errors.
xclhost_status xclhost_slot_set_timeout(struct xclhost_slot *slot, double seconds);

// Sets the work-items of an OpenCL C kernel, in 1 to 3 dimensions, in place of the manifest's. `local` may be null.
xclhost_status xclhost_slot_set_range(struct xclhost_slot *slot,
                                      size_t dimensions,
                                      const size_t *global,
                                      const size_t *local);

// Makes a buffer of `count` zeros for the kernel to read, in a bank that the parameter `argument` reaches. Each
// element is of this `kind`, and has `size` bytes.
xclhost_status xclhost_input_new(const struct xclhost_slot *slot,
                                 const char *argument,
                                 xclhost_kind kind,
                                 size_t size,
                                 size_t count,
                                 struct xclhost_buffer **buffer);

// As `xclhost_input_new`, for a buffer that the kernel may also write. Each launch downloads it.
xclhost_status xclhost_output_new(const struct xclhost_slot *slot,
                                  const char *argument,
                                  xclhost_kind kind,
                                  size_t size,
                                  size_t count,
                                  struct xclhost_buffer **buffer);

// Waits for the launches that use the buffer, and gives its elements until it is unmapped or freed. It fails if the
// launch that wrote them failed.
xclhost_status xclhost_map_to_read(struct xclhost_buffer *buffer, const void **elements);

// As `xclhost_map_to_read`, to change the elements. The next launch uploads them.
xclhost_status xclhost_map_to_write(struct xclhost_buffer *buffer, void **elements);

// Ends a mapping, so that launches can use the buffer. Neither this nor mapping copies anything.
xclhost_status xclhost_unmap(struct xclhost_buffer *buffer);

// Uploads what has been changed, runs the kernel, downloads the outputs, and waits. The arguments are in the kernel's
// order, without its streams.
xclhost_status xclhost_run(struct xclhost_slot *slot, const struct xclhost_argument *arguments, size_t count);

// As `xclhost_run`, but returns at once. A slot's launches run in the order in which they were started.
xclhost_status xclhost_start(struct xclhost_slot *slot,
                             const struct xclhost_argument *arguments,
                             size_t count,
                             struct xclhost_launch **launch);

// Whether `xclhost_wait` would return at once, as it does for a wrong handle too.
bool xclhost_is_done(const struct xclhost_launch *launch);

// Waits for a launch, and gives its status. Call it once, and then free the launch.
xclhost_status xclhost_wait(struct xclhost_launch *launch);

// Reads the register of the parameter `name`, such as an output `int &hits`, into a `value` of this `kind` and `size`.
xclhost_status xclhost_read_register(const struct xclhost_slot *slot,
                                     const char *name,
                                     xclhost_kind kind,
                                     size_t size,
                                     void *value);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* XCLHOST_H */
