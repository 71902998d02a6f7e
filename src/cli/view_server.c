/* Other users of the machine can reach the port, and so can any page in the user's browser. The
 * first lack the token; the second also give themselves away by the Host that they name. */
#include "cli/view_server.h"

#include "base/progress.h"
#include "base/secret.h"
#include "base/text.h"
#include "cli/http.h"
#include "cli/view_feed.h"
#include "output/json/values.h"
#include <unistd.h>

enum { MAX_ROWS = 512, MAX_TILES_A_ROW = 32, MAX_SHIFT = 53 - TILE_BITS };
enum { HTTP_FAILED = 500 };

typedef struct {
    view_feed feed;
    secret token;
} view_server;

/* With any port, since ssh -L may give it another. */
static bool is_loopback(const char *host) {
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        if (strncmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

static unsigned refuse(http_exchange *exchange, unsigned status, const char *cause) {
    exchange->content_type = "text/plain; charset=utf-8";
    fprintf(exchange->body, "%s\n", cause);
    return status;
}

static bool take_number(const char **text, int64_t most, int64_t *number) {
    size_t digits = *text ? strspn(*text, "0123456789") : 0;
    if (!digits || digits > 18)
        return false;
    *number = strtoll(*text, NULL, 10);
    *text += digits;
    return *number <= most;
}

static bool number_argument(const http_exchange *exchange, const char *name, int64_t most,
                            int64_t *number) {
    const char *text = http_argument(exchange, name);
    return take_number(&text, most, number) && !*text;
}

static bool window_argument(const http_exchange *exchange, const timeline *line, uint32_t *rows,
                            timeline_window *window) {
    int64_t shift, first, count, row;
    if (!number_argument(exchange, "shift", MAX_SHIFT, &shift) ||
        !number_argument(exchange, "first", TIMELINE_END >> (shift + TILE_BITS), &first) ||
        !number_argument(exchange, "count", MAX_TILES_A_ROW, &count))
        return false;
    *window = (timeline_window){rows, 0, (int)shift, first << (shift + TILE_BITS),
                                (first + count) << (shift + TILE_BITS)};
    for (const char *text = http_argument(exchange, "rows");
         window->row_count < MAX_ROWS &&
         take_number(&text, (int64_t)line->rows.all.count - 1, &row);
         text++) {
        rows[window->row_count++] = (uint32_t)row;
        if (*text != ',')
            return !*text;
    }
    return false;
}

static void end_with_entries(tape_view *view, int64_t known, FILE *out) {
    view_list entries;
    view_list_open(&entries);
    view_list_entries(view, (size_t)known, &entries);
    fprintf(out, ",\"known\":%lld,\"entries\":", (long long)known);
    view_list_close(&entries, view_list_size(&entries), out);
    fputc('}', out);
}

static unsigned answer_with_entries(tape_view *view, bool tiles, http_exchange *exchange) {
    uint32_t rows[MAX_ROWS];
    timeline_window window;
    int64_t known;
    failure why;
    if (!number_argument(exchange, "known", (int64_t)tape_dict_count(view->shown), &known) ||
        (tiles && !window_argument(exchange, view->line, rows, &window)))
        return refuse(exchange, HTTP_BAD_REQUEST, "An argument is missing or out of range.");
    if (tiles && !timeline_load_detail(view->line, window, &why))
        return refuse(exchange, HTTP_FAILED, why.text);
    fprintf(exchange->body, "{\"%s\":", tiles ? "tiles" : "catalog");
    if (tiles)
        view_write_tiles(view, window, exchange->body);
    else
        view_write_catalog(view, exchange->body);
    end_with_entries(view, known, exchange->body);
    return HTTP_OK;
}

static void write_status(view_feed *feed, FILE *out) {
    view_feed_follow(feed);
    const timeline *line = feed->view->line;
    json_t *status = JSON_OBJECT(
        {"summary", json_integer(feed->summary_version)},
        {"timeline", json_integer(feed->timeline_version)},
        {"events_so_far", line->overview ? json_null() : json_integer(line->next_overview->events)},
        {"working", json_boolean(view_feed_is_working(feed))}, {"live", json_boolean(feed->live)},
        {"trouble", json_text(*feed->trouble.text ? feed->trouble.text : NULL)});
    json_dumpf(status, out, JSON_COMPACT);
    json_decref(status);
}

static unsigned answer(void *context, http_exchange *exchange) {
    view_server *server = context;
    if (!is_loopback(http_header(exchange, "Host")) || *exchange->path != '/' ||
        !secret_begins(&server->token, exchange->path + 1))
        return refuse(exchange, HTTP_FORBIDDEN, "Open the address that gputape view printed.");
    const char *path = exchange->path + 1 + SECRET_LENGTH;
    failure why;
    if (!strcmp(path, "/") || !*path) {
        exchange->content_type = "text/html; charset=utf-8";
        return view_write_page(NULL, 0, exchange->body, &why)
                   ? HTTP_OK
                   : refuse(exchange, HTTP_FAILED, why.text);
    }
    exchange->content_type = "application/json";
    if (!strcmp(path, "/tiles") || !strcmp(path, "/catalog"))
        return answer_with_entries(server->feed.view, !strcmp(path, "/tiles"), exchange);
    if (!strcmp(path, "/status"))
        write_status(&server->feed, exchange->body);
    else if (!strcmp(path, "/summary"))
        fputs(server->feed.summary, exchange->body);
    else
        return refuse(exchange, HTTP_NOT_FOUND, "There is no such page.");
    return HTTP_OK;
}

static void serve_until_a_signal(view_server *server, http_server *http, const char *port) {
    sigset_t ending = hold_ending_signals();
    printf("http://127.0.0.1:%s/%s/\n", port, server->token.text);
    fflush(stdout);
    say("open that address in a browser; Ctrl-C ends the server");
    if (getenv("SSH_CONNECTION"))
        say("from your own machine, first: ssh -N -L %s:127.0.0.1:%s THIS_HOST", port, port);
    while (sigtimedwait(&ending, NULL, &(struct timespec){0}) < 0)
        http_serve(http, view_feed_step(&server->feed));
}

bool view_serve(const report_request *request, const char *port, failure *why) {
    view_server server;
    listen_address address;
    http_server *http =
        parse_listen_address(port, &address, why) && secret_make(&server.token, why)
            ? http_start(&address, (http_service){answer, &server, .own_thread = false}, why)
            : NULL;
    bool good = http && view_feed_open(&server.feed, request, why);
    progress_forbid();
    if (good)
        serve_until_a_signal(&server, http, address.port);
    if (http)
        http_stop(http);
    if (good && !view_feed_close(&server.feed))
        _exit(0); /* nobody waits for that report */
    return good;
}
