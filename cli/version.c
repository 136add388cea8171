/* version.c: says which Weir this is, and which libraries it has loaded. */
#include <curl/curl.h>
#include <jansson.h>
#include <microhttpd.h>
#include <openssl/crypto.h>
#include <zlib.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#ifdef WEIR_MIMALLOC
#include <mimalloc.h>
#endif

#include "cli/common/commands.h"
#include "connectors/kafka/kafka.h"
#include "state/keyed/version.h"

static weir_status print_version(cli_arguments *arguments, weir_error *err) {
    (void)arguments, (void)err;
    char pcre2[64] = "";
    pcre2_config(PCRE2_CONFIG_VERSION, pcre2);
    puts("weir " WEIR_VERSION);
    printf("librdkafka %s\n", weir_kafka_library_version());
    printf("RocksDB %s\n", weir_rocksdb_version());
    printf("OpenSSL %s\n", OpenSSL_version(OPENSSL_VERSION_STRING));
    printf("libcurl %s\n", curl_version_info(CURLVERSION_NOW)->version);
    printf("libmicrohttpd %s\n", MHD_get_version());
    printf("jansson %s\n", jansson_version_str());
    printf("PCRE2 %.*s\n", (int)strcspn(pcre2, " "), pcre2);
    printf("zlib %s\n", zlibVersion());
#ifdef WEIR_MIMALLOC
    int number = mi_version();
    printf("mimalloc %d.%d.%d\n", number / 10000, number / 100 % 100, number % 100);
#endif
    return WEIR_OK;
}

const cli_command cli_version_command = {
    .name = "--version",
    .operands = "",
    .summary = "print the versions of Weir and its libraries",
    .examples = {"weir --version"},
    .run = print_version,
};
