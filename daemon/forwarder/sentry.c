#include "daemon/forwarder/sentry.h"

#include <curl/curl.h>
#include <strings.h>

#include "daemon/forwarder/stop.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/secrets.h"
#include "proto/places.h"

#define CLIENT "symd/" SYMD_VERSION
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define AUTO_URL __attribute__((cleanup(cleanup_url)))
#define AUTO_PART __attribute__((cleanup(cleanup_part)))

enum {
    DSN_SIZE_MAX = 1024,
    BODY_KEPT = 4 * DSN_SIZE_MAX,
    CONNECT_SECONDS = 10,
    STOP_GRACE_SECONDS = 3,
    DEFAULT_PAUSE_SECONDS = 60, /* Sentry's rule for a 429 that names no time */
};

/* Each time is in seconds, and negative if the server gave none. */
struct reply {
    struct buffer body;
    double rate_limit, retry_after;
};

static void cleanup_url(CURLU **url)
{
    curl_url_cleanup(*url);
}

static void cleanup_part(char **part)
{
    curl_free(*part);
}

static bool is_name(const char *text)
{
    return *text && !text[strspn(text, NAME_CHARACTERS)];
}

static int refuse_dsn(const char *fault)
{
    return log_failure(-EINVAL, ENV_SENTRY_DSN " %s. Its form is https://KEY@HOST/PROJECT", fault);
}

/* Turns the DSN into the address for envelopes, which has no key in it. */
static int read_dsn(struct sentry *sentry, CURLU *url, const char *dsn)
{
    AUTO_PART char *path = NULL;
    if (strlen(dsn) > DSN_SIZE_MAX)
        return refuse_dsn("has more than 1,024 bytes");
    if (!text_starts(dsn, "https://") && !text_starts(dsn, "http://"))
        return refuse_dsn("starts with neither https:// nor http://");
    if (curl_url_set(url, CURLUPART_URL, dsn, 0) || curl_url_get(url, CURLUPART_PATH, &path, 0))
        return refuse_dsn("is no URL");
    if (curl_url_get(url, CURLUPART_USER, &sentry->key, 0) || !is_name(sentry->key))
        return refuse_dsn("has no key of letters and digits");
    if (strlen(path) > 1 && span_ends(span_of(path), "/"))
        path[strlen(path) - 1] = '\0';
    const char *slash = strrchr(path, '/');
    if (!slash || !is_name(slash + 1))
        return refuse_dsn("names no project");

    AUTO_BUFFER struct buffer endpoint = {0};
    buffer_printf(&endpoint, "%.*s/api%s/envelope/", (int)(slash - path), path, slash);
    if (endpoint.failed || curl_url_set(url, CURLUPART_PATH, buffer_text(&endpoint), 0))
        return log_error(-ENOMEM, "cannot read " ENV_SENTRY_DSN);
    curl_url_set(url, CURLUPART_USER, NULL, 0);
    curl_url_set(url, CURLUPART_PASSWORD, NULL, 0);
    curl_url_set(url, CURLUPART_QUERY, NULL, 0);
    return 0;
}

/* An empty list of categories stands for all. */
static bool covers_errors(const char *categories)
{
    char *rest = strndupa(categories, strcspn(categories, ":"));
    if (!*rest)
        return true;
    for (const char *category; (category = strsep(&rest, ";"));)
        if (strcmp(category, "error") == 0)
            return true;
    return false;
}

/* A list of SECONDS:CATEGORY;CATEGORY:SCOPE..., with commas between the items. */
static void read_rate_limits(struct reply *reply, char *list)
{
    for (char *limit, *end; (limit = strsep(&list, ","));) {
        double seconds = strtod(limit, &end);
        if (end != limit && *end == ':' && covers_errors(end + 1) && seconds > reply->rate_limit)
            reply->rate_limit = seconds;
    }
}

static void read_retry_after(struct reply *reply, const char *value)
{
    char *end;
    double seconds = strtod(value, &end);
    time_t date = curl_getdate(value, NULL), now = time(NULL);
    if (end != value && !*end)
        reply->retry_after = seconds;
    else if (date >= 0)
        reply->retry_after = date > now ? (double)(date - now) : 0;
}

static size_t take_header(char *data, size_t one, size_t size, void *context)
{
    struct span line = span_trim(span_between(data, data + one * size));
    AUTO_FREE char *name = strndup(line.at, span_size(line));
    char *value = name;
    strsep(&value, ":");
    if (value && strcasecmp(name, "X-Sentry-Rate-Limits") == 0)
        read_rate_limits(context, value);
    else if (value && strcasecmp(name, "Retry-After") == 0)
        read_retry_after(context, value);
    return size;
}

static size_t take_body(char *data, size_t one, size_t size, void *context)
{
    struct reply *reply = context;
    if (reply->body.size < BODY_KEPT)
        buffer_add(&reply->body, data, one * size);
    return size;
}

static int is_past_grace(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)context, (void)a, (void)b, (void)c, (void)d;
    uint64_t asked = stop_asked_at();
    return asked && (clock_monotonic() - asked) / MICROSECONDS_PER_SECOND >= STOP_GRACE_SECONDS;
}

static bool make_headers(struct sentry *sentry)
{
    AUTO_BUFFER struct buffer authorization = {0};
    buffer_printf(&authorization,
                  "X-Sentry-Auth: Sentry sentry_version=7, sentry_client=" CLIENT ", sentry_key=%s",
                  sentry->key);
    sentry->headers = curl_slist_append(NULL, "Content-Type: application/x-sentry-envelope");
    return sentry->headers && !authorization.failed &&
           curl_slist_append(sentry->headers, "Expect:") &&
           curl_slist_append(sentry->headers, buffer_text(&authorization));
}

/* libcurl verifies the certificate and the host's name, and follows no redirect, unless it is told
 * otherwise. It leaves the variables for a file of authorities to its callers. */
static bool set_options(struct sentry *sentry, const char *address)
{
    CURL *curl = sentry->curl;
    const char *authorities = getenv("CURL_CA_BUNDLE") ?: getenv("SSL_CERT_FILE");
    if (authorities && *authorities && curl_easy_setopt(curl, CURLOPT_CAINFO, authorities))
        return false;
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, sentry->headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, CLIENT);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)SENTRY_REQUEST_SECONDS);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_past_grace);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return curl_easy_setopt(curl, CURLOPT_URL, address) == CURLE_OK;
}

int sentry_init(struct sentry *sentry, const char *dsn)
{
    struct span given = span_trim(span_of(dsn));
    *sentry = (struct sentry){.curl = curl_easy_init(),
                              .mark = (uint32_t)hash_bytes(given.at, span_size(given)) | 1};
    if (span_is_empty(given))
        return refuse_dsn("is not set");
    AUTO_FREE char *trimmed = strndup(given.at, span_size(given));
    AUTO_URL CURLU *url = curl_url();
    if (!sentry->curl || !trimmed || !url)
        return log_error(-ENOMEM, "cannot start libcurl");
    int error = read_dsn(sentry, url, trimmed);
    if (error < 0)
        return error;
    AUTO_PART char *address = NULL;
    if (curl_url_get(url, CURLUPART_URL, &address, 0) || !make_headers(sentry) ||
        !set_options(sentry, address))
        return log_error(-ENOMEM, "cannot prepare a request");
    return 0;
}

void sentry_deinit(struct sentry *sentry)
{
    curl_easy_cleanup(sentry->curl);
    curl_slist_free_all(sentry->headers);
    curl_free(sentry->key);
}

static enum sentry_verdict verdict_of(long status)
{
    if (status >= 200 && status < 300)
        return SENTRY_ACCEPTED;
    if (status == 413)
        return SENTRY_TOO_LARGE;
    return status == 400 || status == 422 ? SENTRY_REFUSED : SENTRY_FAILED;
}

static uint64_t pause_of(long status, const struct reply *reply)
{
    double seconds = reply->rate_limit;
    if (seconds < 0 && verdict_of(status) == SENTRY_FAILED)
        seconds = reply->retry_after;
    if (seconds < 0 && status == 429)
        seconds = DEFAULT_PAUSE_SECONDS;
    if (seconds > (double)SENTRY_PAUSE_SECONDS_MAX)
        seconds = SENTRY_PAUSE_SECONDS_MAX;
    return seconds > 0 ? (uint64_t)(seconds * MICROSECONDS_PER_SECOND) : 0;
}

static const char *advice_for(long status)
{
    if (status >= 300 && status < 400)
        return " (a redirect, which is not followed: correct the host in " ENV_SENTRY_DSN ")";
    if (status == 401 || status == 403 || status == 404)
        return " (check the key and the project in " ENV_SENTRY_DSN ")";
    return "";
}

struct sentry_answer sentry_post(struct sentry *sentry, struct bytes envelope)
{
    CURL *curl = sentry->curl;
    struct reply reply = {.rate_limit = -1, .retry_after = -1};
    char detail[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, envelope.data);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)envelope.size);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &reply);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);

    /* The status stands even if the rest of the answer was lost. */
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    AUTO_BUFFER struct buffer cause = {0};
    if (status >= 200) {
        struct span body = span_trim(buffer_span(&reply.body));
        buffer_printf(&cause, "HTTP %ld%s%s", status, advice_for(status),
                      span_is_empty(body) ? "" : ": ");
        /* A server may quote the request in its answer. */
        buffer_add_replaced(&cause, body, sentry->key, SECRET_MASK);
    } else {
        buffer_add_replaced(&cause, span_of(*detail ? detail : curl_easy_strerror(result)),
                            sentry->key, SECRET_MASK);
    }
    struct sentry_answer answer = {.verdict = verdict_of(status),
                                   .pause = pause_of(status, &reply)};
    snprintf(answer.cause, sizeof answer.cause, "%s", buffer_text(&cause));
    buffer_deinit(&reply.body);
    return answer;
}
