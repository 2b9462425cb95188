// Passes `ioctl`, `mmap` and `poll` on a card's device file to the driver process, which decides
// everything.
//
// The descriptor that a program holds is a socket to that process. So the driver learns when its
// last copy is closed, however the program ends. The driver sends a byte on it for each command
// that ends. Calls use other sockets, one for each call that is in progress.
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include "preload.h"

enum { MAX_DESCRIPTORS = 1 << 16, IDLE_SOCKETS = 16, MEMORY_FILES = MAX_CARDS + 1 };
// The type of the DRM ioctls, and the numbers of the two that carry a descriptor.
enum { DRM = 'd', EXPORT_BUFFER = 0x2d, IMPORT_BUFFER = 0x2e };

struct shared_buffer {
    uint32_t handle, flags;
    int32_t descriptor;
};

// An open device file. The inode tells whether its descriptor has since been closed and used again.
static struct client {
    ino_t inode;
    unsigned card;
    uint64_t id;
    // The plain file is kept open too, so that /proc shows who has the card open.
    int plain_file;
    ino_t plain_inode;
} clients[MAX_DESCRIPTORS];

// Each holds a descriptor plus one, or 0.
static int idle_sockets[MAX_CARDS][IDLE_SOCKETS];
static int memory_files[MEMORY_FILES];

static __typeof__(&close) next_close;

static int fail(int error) {
    errno = error;
    return -1;
}

static ino_t inode_of(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 ? status.st_ino : 0;
}

static const struct client *client_of(int descriptor) {
    if (descriptor < 0 || descriptor >= MAX_DESCRIPTORS || !clients[descriptor].inode)
        return NULL;
    return clients[descriptor].inode == inode_of(descriptor) ? &clients[descriptor] : NULL;
}

static void close_plain_file(const struct client *client) {
    if (inode_of(client->plain_file) == client->plain_inode)
        syscall(SYS_close, client->plain_file);
}

EXPORTED int close(int descriptor) {
    const struct client *client = client_of(descriptor);
    if (client)
        close_plain_file(client);
    return next_close ? next_close(descriptor) : (int)syscall(SYS_close, descriptor);
}

// A child must not share its parent's sockets for calls, and it may close descriptors that it does
// not know.
static void close_kept_descriptors(void) {
    for (int card = 0; card < MAX_CARDS; card++)
        for (int i = 0; i < IDLE_SOCKETS; i++)
            if (idle_sockets[card][i])
                close(__atomic_exchange_n(&idle_sockets[card][i], 0, __ATOMIC_RELAXED) - 1);
    for (int i = 0; i < MEMORY_FILES; i++)
        if (memory_files[i])
            close(__atomic_exchange_n(&memory_files[i], 0, __ATOMIC_RELAXED) - 1);
}

static __typeof__(&mmap) next_mmap;
static __typeof__(&munmap) next_munmap;

// An allocator may map memory before this has run, and `dlsym` may allocate. Until then the system
// calls serve.
__attribute__((constructor)) static void start(void) {
    next_close = NEXT(close);
    next_mmap = NEXT(mmap);
    next_munmap = NEXT(munmap);
    pthread_atfork(NULL, NULL, close_kept_descriptors);
}

// Connects by a short path through /proc, since a socket's path may have only 107 bytes.
static int connect_to_card(unsigned card, int socket_flags) {
    int directory = open(driver_directory(), O_PATH | O_CLOEXEC);
    if (directory < 0)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/card-%u", directory,
             card);
    int connection = socket(AF_UNIX, SOCK_STREAM | socket_flags, 0);
    while (connection >= 0 &&
           connect(connection, (struct sockaddr *)&address, sizeof address) != 0) {
        if (errno != EINTR) {
            close(connection);
            connection = fail(ENODEV);
        }
    }
    close(directory);
    return connection;
}

static int take_socket(unsigned card) {
    for (int i = 0; i < IDLE_SOCKETS; i++) {
        int kept = __atomic_exchange_n(&idle_sockets[card][i], 0, __ATOMIC_ACQUIRE);
        if (kept)
            return kept - 1;
    }
    return connect_to_card(card, SOCK_CLOEXEC);
}

static void keep_socket(unsigned card, int connection) {
    for (int i = 0; i < IDLE_SOCKETS; i++)
        if (__sync_bool_compare_and_swap(&idle_sockets[card][i], 0, connection + 1))
            return;
    close(connection);
}

// The descriptor of one of the files that hold buffers.
static int memory_file(uint64_t number) {
    if (!__atomic_load_n(&memory_files[number], __ATOMIC_ACQUIRE)) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/memory-%u", driver_directory(), (unsigned)number);
        int file = open(path, O_RDWR | O_CLOEXEC);
        if (file < 0)
            return -1;
        if (!__sync_bool_compare_and_swap(&memory_files[number], 0, file + 1))
            close(file);
    }
    return memory_files[number] - 1;
}

enum transfer { SEND, RECEIVE, WRITE_FILE, READ_FILE };

// Moves all of `size` bytes, and returns 0 or an errno. The kernel touches the memory, so a bad
// address is EFAULT.
static int transfer(enum transfer kind, int descriptor, void *memory, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        char *at = (char *)memory + done;
        ssize_t moved = kind == SEND      ? send(descriptor, at, size - done, MSG_NOSIGNAL)
                        : kind == RECEIVE ? recv(descriptor, at, size - done, 0)
                        : kind == WRITE_FILE
                            ? pwrite(descriptor, at, size - done, offset + (off_t)done)
                            : pread(descriptor, at, size - done, offset + (off_t)done);
        if (moved > 0)
            done += (size_t)moved;
        else if (moved == 0 || errno == EPIPE || errno == ECONNRESET)
            return ENODEV;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}

// Sends a request and waits for its reply. Returns an errno only if the socket can no longer be
// used.
static int exchange(int connection, struct request *request, struct reply *reply) {
    request->process = (uint32_t)getpid();
    int error = transfer(SEND, connection, request, sizeof *request, 0);
    while (!error && !(error = transfer(RECEIVE, connection, reply, sizeof *reply, 0)) &&
           reply->step == STEP_SEND_MEMORY)
        error = transfer(SEND, connection, (void *)reply->value, reply->size, 0);
    return error;
}

int call_driver(unsigned card, struct request *request, struct reply *reply) {
    int connection = take_socket(card);
    if (connection < 0)
        return errno;
    int error = exchange(connection, request, reply);
    if (error) {
        close(connection);
        return error;
    }
    keep_socket(card, connection);
    return reply->error;
}

int open_card(unsigned card, int flags, int plain_file) {
    int connection = card < MAX_CARDS ? connect_to_card(card, flags & O_CLOEXEC ? SOCK_CLOEXEC : 0)
                                      : fail(ENODEV);
    if (connection < 0)
        return -1;
    struct request request = {.call = CALL_OPEN, .first = (uint64_t)syscall(SYS_gettid)};
    struct reply reply = {0};
    int error = connection < MAX_DESCRIPTORS ? exchange(connection, &request, &reply) : EMFILE;
    if (error || reply.error) {
        close(connection);
        return fail(error ? error : reply.error);
    }
    fcntl(plain_file, F_SETFD, FD_CLOEXEC);
    clients[connection] =
        (struct client){inode_of(connection), card, reply.value, plain_file, inode_of(plain_file)};
    return connection;
}

static int open_interrupt(unsigned card, uint64_t unit) {
    struct request request = {.call = CALL_OPEN_INTERRUPT, .first = unit};
    struct reply reply;
    int connection = connect_to_card(card, 0);
    if (connection >= 0 && exchange(connection, &request, &reply) != 0) {
        close(connection);
        return fail(ENODEV);
    }
    return connection;
}

void flush_cards(void) {
    int saved = errno;
    // These sockets are not kept, since a shell would not expect to have more descriptors open.
    for (unsigned card = 0; card < MAX_CARDS; card++) {
        int connection = connect_to_card(card, SOCK_CLOEXEC);
        if (connection < 0)
            continue;
        struct request request = {.call = CALL_FLUSH};
        struct reply reply;
        exchange(connection, &request, &reply);
        close(connection);
    }
    errno = saved;
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// By default Linux may lengthen a sleep by 50 microseconds, which is more than a transfer's
// latency.
static void sleep_until(int64_t end) {
    if (nanoseconds() >= end)
        return;
    const struct timespec time = {end / 1000000000, end % 1000000000};
    const int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1ul);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == EINTR) {
    }
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack);
}

// The driver knows an exported buffer by the inode of an empty file, whose descriptor stands for
// the buffer.
static int pass_ioctl(const struct client *client, unsigned command, void *argument) {
    struct request request = {.call = CALL_IOCTL, .client = client->id, .first = command};
    struct reply reply;
    size_t size = _IOC_SIZE(command) < ARGUMENT_BYTES ? _IOC_SIZE(command) : ARGUMENT_BYTES;
    if (size && !argument)
        return fail(EFAULT);
    if (size)
        memcpy(request.argument, argument, size);
    int exported = -1, is_sharing = size == sizeof(struct shared_buffer);
    if (is_sharing && _IOC_NR(command) == EXPORT_BUFFER) {
        if ((exported = memfd_create("xclhost-buffer", 0)) < 0)
            return -1;
        request.second = inode_of(exported);
    } else if (is_sharing && _IOC_NR(command) == IMPORT_BUFFER) {
        request.second = inode_of(((struct shared_buffer *)argument)->descriptor);
    }

    int error = call_driver(client->card, &request, &reply);
    const int64_t end = !error && reply.nanoseconds ? nanoseconds() + reply.nanoseconds : 0;
    if (!error && (reply.step == STEP_COPY_TO_FILE || reply.step == STEP_COPY_FROM_FILE)) {
        int file = memory_file(reply.file);
        enum transfer kind = reply.step == STEP_COPY_TO_FILE ? WRITE_FILE : READ_FILE;
        error = file < 0
                    ? errno
                    : transfer(kind, file, (void *)reply.value, reply.size, (off_t)reply.offset);
    }
    if (error) {
        if (exported >= 0)
            close(exported);
        return fail(error);
    }
    if (end)
        sleep_until(end);
    if (size && _IOC_DIR(command) & _IOC_READ)
        memcpy(argument, reply.argument, size);
    if (exported >= 0)
        ((struct shared_buffer *)argument)->descriptor = exported;
    return reply.step == STEP_OPEN_INTERRUPT ? open_interrupt(client->card, reply.value) : 0;
}

EXPORTED int ioctl(int descriptor, unsigned long command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    const struct client *client = _IOC_TYPE(command) == DRM ? client_of(descriptor) : NULL;
    return client ? pass_ioctl(client, (unsigned)command, argument)
                  : NEXT(ioctl)(descriptor, command, argument);
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int descriptor,
                    off_t offset) {
    const struct client *client = flags & MAP_ANONYMOUS ? NULL : client_of(descriptor);
    if (client) {
        struct request request = {
            .call = CALL_MAP, .client = client->id, .first = (uint64_t)offset, .second = size};
        struct reply reply;
        int error = call_driver(client->card, &request, &reply);
        if (error) {
            errno = error;
            return MAP_FAILED;
        }
        if (reply.step == STEP_MAP_REGISTERS)
            return map_registers(client->card, reply.value, size);
        descriptor = memory_file(reply.file);
        offset = (off_t)reply.offset;
    }
    if (!next_mmap)
        return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
    return next_mmap(address, size, protection, flags, descriptor, offset);
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int descriptor,
                      off64_t offset) __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size) {
    forget_registers(address, size);
    return next_munmap ? next_munmap(address, size) : (int)syscall(SYS_munmap, address, size);
}

static long milliseconds(void) { return nanoseconds() / 1000000; }

// As with the real driver, each `poll` that finds a card readable takes one from its count of ended
// commands.
EXPORTED int poll(struct pollfd *files, nfds_t count, int timeout) {
    long started = timeout > 0 ? milliseconds() : 0;
    for (int left = timeout;;) {
        int ready = NEXT(poll)(files, count, left);
        if (ready <= 0)
            return ready;
        for (nfds_t i = 0; i < count; i++) {
            char event;
            if (files[i].revents == POLLIN && client_of(files[i].fd) &&
                recv(files[i].fd, &event, 1, MSG_DONTWAIT) != 1) {
                // Another thread took it.
                files[i].revents = 0;
                ready--;
            }
        }
        if (ready > 0 || timeout == 0)
            return ready;
        if (timeout > 0 && (left = timeout - (int)(milliseconds() - started)) <= 0)
            return 0;
    }
}
