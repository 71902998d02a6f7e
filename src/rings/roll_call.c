#include "rings/roll_call.h"

#include "base/files.h"
#include "base/hash.h"
#include "rings/session.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef SO_PEERPIDFD
#define SO_PEERPIDFD 77
#endif

/* Addresses are in the abstract namespace, which needs no access to any folder and leaves no file
 * behind. */
static struct sockaddr_un listeners_address(const char *tape, const char *share) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
             SESSION_PREFIX "%016" PRIx64 "-%016" PRIx64, hash_text(tape), hash_text(share));
    return address;
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* The token is the caller's own address, so that it arrives together with the connection. */
static void call(const char *tape, const char *share, uint64_t token) {
    struct sockaddr_un own = {.sun_family = AF_UNIX}, listener = listeners_address(tape, share);
    snprintf(own.sun_path + 1, sizeof own.sun_path - 1, "%016" PRIx64 CHANNEL_SUFFIX, token);
    int caller = new_socket();
    if (caller >= 0 && (!token || bind(caller, (struct sockaddr *)&own, sizeof own) == 0))
        (void)connect(caller, (struct sockaddr *)&listener, sizeof listener);
    file_close(caller);
}

void roll_call_absent(const char *tape, const char *share) {
    call(tape, share, 0);
}

void roll_call_present(const char *tape, const char *share, uint64_t token) {
    call(tape, share, token);
}

int roll_call_listen(const char *tape, const char *share) {
    struct sockaddr_un address = listeners_address(tape, share);
    int listener = new_socket();
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    file_close(listener);
    return -1;
}

static int pidfd_of_own_user(int caller) {
    struct ucred peer;
    int pidfd = -1;
    if (getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
        peer.uid == geteuid())
        getsockopt(caller, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof pidfd});
    return pidfd;
}

bool roll_call_next(int listener, roll_call_answer *answer) {
    struct sockaddr_un from = {0};
    int caller =
        accept4(listener, (struct sockaddr *)&from, &(socklen_t){sizeof from - 1}, SOCK_CLOEXEC);
    if (caller < 0)
        return false;
    answer->token = strtoull(from.sun_path + 1, NULL, 16);
    answer->pidfd = answer->token ? pidfd_of_own_user(caller) : -1;
    close(caller);
    return true;
}
