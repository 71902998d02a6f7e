#include "cli/http.h"

#include "base/memory.h"
#include <dlfcn.h>
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

enum { LAST_PORT = 65535, MAX_CLIENTS = 256, IDLE_SECONDS = 10 };

/* Opened at run time: it brings a TLS library, which nothing else in gputape should need. */
#define HTTP_LIBRARY "libmicrohttpd.so.12"
// clang-format off
#define HTTP_CALLS(CALL) \
    CALL(start_daemon) CALL(stop_daemon) CALL(create_response_from_buffer) \
    CALL(add_response_header) CALL(queue_response) CALL(destroy_response) \
    CALL(lookup_connection_value) CALL(run_wait)
// clang-format on
#define HTTP_MEMBER(name) __typeof__(MHD_##name) *name;
#define HTTP_LOAD(name) &&(http.name = (__typeof__(http.name))dlsym(library, "MHD_" #name))
static struct { HTTP_CALLS(HTTP_MEMBER) } http;

static bool load_http(failure *why) {
    void *library = dlopen(HTTP_LIBRARY, RTLD_NOW);
    return (library HTTP_CALLS(HTTP_LOAD)) ||
           fail(why, "a server needs libmicrohttpd (%s): install libmicrohttpd12", dlerror());
}

bool parse_listen_address(const char *text, listen_address *address, failure *why) {
    const char *colon = strrchr(text, ':'), *port = colon ? colon + 1 : text;
    size_t length = colon ? (size_t)(colon - text) : 0, digits = strspn(port, "0123456789");
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
    if (!digits || port[digits] || digits > 5 || strtol(port, NULL, 10) > LAST_PORT ||
        length >= sizeof address->host || (!bracketed && strcspn(text, ":[]") < length))
        return fail(why, "'%s' is not an address: write it like 9400, HOST:9400 or [::1]:9400",
                    text);
    *address = (listen_address){.host = "127.0.0.1"};
    if (length)
        snprintf(address->host, sizeof address->host, "%.*s", (int)length - 2 * bracketed,
                 text + bracketed);
    memcpy(address->port, port, digits);
    return true;
}

static int listen_at(const struct addrinfo *place) {
    int on = 1, listener = socket(place->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                         bind(listener, place->ai_addr, place->ai_addrlen) == 0 &&
                         listen(listener, SOMAXCONN) == 0))
        return listener;
    int error = errno;
    close(listener);
    errno = error;
    return -1;
}

static int open_listener(listen_address *address, failure *why) {
    struct addrinfo *places = NULL, hints = {.ai_socktype = SOCK_STREAM};
    int lookup = getaddrinfo(address->host, address->port, &hints, &places), listener = -1;
    for (const struct addrinfo *place = places; place && listener < 0; place = place->ai_next)
        listener = listen_at(place);
    if (listener < 0)
        fail(why, "cannot listen on port %s of %s: %s", address->port, address->host,
             lookup ? gai_strerror(lookup) : strerror(errno));
    if (places)
        freeaddrinfo(places);
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    if (listener >= 0 && getsockname(listener, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, NULL, 0, address->port, sizeof address->port,
                    NI_NUMERICSERV);
    return listener;
}

struct http_server {
    struct MHD_Daemon *daemon;
    http_service service;
};

const char *http_header(const http_exchange *exchange, const char *name) {
    return http.lookup_connection_value(exchange->client, MHD_HEADER_KIND, name);
}

const char *http_argument(const http_exchange *exchange, const char *name) {
    return http.lookup_connection_value(exchange->client, MHD_GET_ARGUMENT_KIND, name);
}

static enum MHD_Result respond(const http_exchange *exchange, unsigned status, char *body,
                               size_t size) {
    const char *const headers[][2] = {
        {"Content-Type", exchange->content_type},
        {"Allow", "GET, HEAD"},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
    };
    struct MHD_Response *response =
        http.create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        http.add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result queued = http.queue_response(exchange->client, status, response);
    http.destroy_response(response);
    return queued;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *client, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, // NOLINT(*non-const-parameter): the library's
                              void **state) {
    (void)version, (void)upload, (void)upload_size, (void)state;
    const http_service *service = context;
    char *body;
    size_t size;
    http_exchange exchange = {path, open_text(&body, &size), "text/plain; charset=utf-8", client};
    unsigned status = MHD_HTTP_METHOD_NOT_ALLOWED;
    if (!strcmp(method, "GET") || !strcmp(method, "HEAD"))
        status = service->answer(service->context, &exchange);
    else
        fputs("Only GET and HEAD are served.\n", exchange.body);
    enum MHD_Result queued =
        fclose(exchange.body) == 0 ? respond(&exchange, status, body, size) : MHD_NO;
    free(body);
    return queued;
}

http_server *http_start(listen_address *address, http_service service, failure *why) {
    int listener = load_http(why) ? open_listener(address, why) : -1;
    if (listener < 0)
        return NULL;
    http_server *server = allocate(1, sizeof *server);
    server->service = service;
    server->daemon =
        http.start_daemon(service.own_thread ? MHD_USE_AUTO_INTERNAL_THREAD : MHD_USE_AUTO, 0, NULL,
                          NULL, answer, &server->service, MHD_OPTION_LISTEN_SOCKET, listener,
                          MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CLIENTS,
                          MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (server->daemon)
        return server;
    fail(why, "the HTTP server did not start: %s", strerror(errno));
    free(server);
    return NULL;
}

void http_serve(http_server *server, int wait_ms) {
    http.run_wait(server->daemon, wait_ms);
}

void http_stop(http_server *server) {
    http.stop_daemon(server->daemon);
    free(server);
}

sigset_t hold_ending_signals(void) {
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    if (signal(SIGHUP, SIG_IGN) != SIG_IGN) /* not under nohup */
        sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    signal(SIGPIPE, SIG_IGN);
    return ending;
}
