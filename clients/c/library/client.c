#include "clients/c/library/client.h"

#include <arpa/inet.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_URL "localhost:8642"
#define CONNECT_SECONDS 10L

static bool has_part(CURLU *url, CURLUPart part) {
    char *value = NULL;
    bool has = !curl_url_get(url, part, &value, 0);
    curl_free(value);
    return has;
}

static bool is_loopback(const char *host) {
    struct in_addr address;
    return !strcasecmp(host, "localhost") || !strcmp(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

static void set_url(tensord_client *client, const char *text) {
    CURLU *url = curl_url();
    char *host = NULL, *whole = NULL;
    if (url && !curl_url_set(url, CURLUPART_URL, text, CURLU_GUESS_SCHEME) &&
        !has_part(url, CURLUPART_QUERY) && !has_part(url, CURLUPART_FRAGMENT) &&
        !curl_url_get(url, CURLUPART_HOST, &host, 0) && !curl_url_get(url, CURLUPART_URL, &whole, 0) &&
        (!strncmp(whole, "http://", 7) || !strncmp(whole, "https://", 8))) {
        size_t length = strlen(whole);
        while (whole[length - 1] == '/') length--;
        client->url = strndup(whole, length);
        client->on_loopback = is_loopback(host);
    }
    curl_free(host);
    curl_free(whole);
    curl_url_cleanup(url);
}

tensord_client *tensord_client_create(const char *url) {
    tensord_client *client = calloc(1, sizeof *client);
    if (!client || curl_global_init(CURL_GLOBAL_DEFAULT)) return free(client), NULL;
    if (!(client->curl = curl_easy_init())) return tensord_client_destroy(client), NULL;
    failure_format(&client->failure, "", "%s", "");
    set_url(client, url ? url : DEFAULT_URL);
    return client;
}

void tensord_client_destroy(tensord_client *client) {
    if (!client) return;
    curl_easy_cleanup(client->curl);
    curl_global_cleanup();
    free(client->url);
    free(client->key);
    free(client->ca_file);
    free(client);
}

static bool replace(tensord_client *client, char **setting, const char *value) {
    char *copy = value ? strdup(value) : NULL;
    if (value && !copy) return failure_no_memory(&client->failure);
    free(*setting);
    *setting = copy;
    return true;
}

bool tensord_set_key(tensord_client *client, const char *key) {
    for (const char *c = key; c && *c; c++)
        if (*c <= ' ' || *c > '~')
            return failure_set(&client->failure, INVALID_CALL,
                               "a key is one word of printable ASCII, with no space or line break");
    return replace(client, &client->key, key && *key ? key : NULL);
}

bool tensord_set_ca_file(tensord_client *client, const char *path) {
    return replace(client, &client->ca_file, path);
}

void tensord_set_timeout(tensord_client *client, double seconds) {
    client->timeout_ms = seconds > 0 ? (long)fmin(ceil(seconds * 1000), INT32_MAX) : 0;
}

void tensord_set_progress(tensord_client *client, tensord_progress *progress, void *context) {
    client->progress = progress;
    client->progress_context = context;
}

const struct tensord_error *tensord_last_error(const tensord_client *client) {
    return &client->failure.error;
}

CURLcode client_configure(const tensord_client *client, CURL *curl) {
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L); /* a name of ".." must reach the daemon, to be refused */
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, client->timeout_ms);
    CURLcode result = client->on_loopback ? curl_easy_setopt(curl, CURLOPT_PROXY, "") : CURLE_OK;
    if (result || !client->ca_file) return result;
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    return curl_easy_setopt(curl, CURLOPT_CAINFO, client->ca_file);
}
