#include "rings/absence.h"

#include "base/files.h"
#include "base/hash.h"
#include "rings/session.h"
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* In the abstract namespace, which needs no access to any folder and leaves no file behind. */
static int open_socket(const char *tape, const char *share, struct sockaddr_un *address) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
             SESSION_PREFIX "%016" PRIx64 "-%016" PRIx64, hash_text(tape), hash_text(share));
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

void absence_report(const char *tape, const char *share) {
    struct sockaddr_un address;
    int caller = open_socket(tape, share, &address);
    if (caller >= 0)
        (void)connect(caller, (struct sockaddr *)&address, sizeof address);
    file_close(caller);
}

int absence_listen(const char *tape, const char *share) {
    struct sockaddr_un address;
    int listener = open_socket(tape, share, &address);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(listener, SOMAXCONN) == 0)
        return listener;
    file_close(listener);
    return -1;
}

uint32_t absence_count(int listener) {
    uint32_t count = 0;
    for (int caller; count < SOMAXCONN && (caller = accept4(listener, 0, 0, SOCK_CLOEXEC)) >= 0;
         count++)
        close(caller);
    return count;
}
