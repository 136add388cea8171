/* properties.c: translates the Java client's properties for librdkafka, by one table.
 *   (1) A name that is not in the table is refused, even if librdkafka knows it: some of its
 *       properties load code or run commands, and others would undo a guarantee. */
#include "connectors/kafka/client/properties.h"

#include <librdkafka/rdkafka.h>
#include <strings.h>

#include "connectors/kafka/client/credentials.h"
#include "connectors/kafka/client/jaas.h"

#define PREFIX "properties."

enum { CONSUMER = 1, PRODUCER = 2, BOTH = CONSUMER | PRODUCER };

typedef struct {
    weir_options *options;
    weir_arena *arena;
    weir_names *notices;
    weir_kafka_properties *properties;
    rd_kafka_conf_t *trial; /* Judges each value. */
    const char *key;        /* The option in hand, as the user wrote it. */
} translation;

typedef struct rule rule;
typedef weir_status translator(translation *t, const rule *r, const char *value, weir_error *err);

/* A rule with no `clients`, no `translate` and no `refusal` drops its property with a notice. */
struct rule {
    const char *name;
    unsigned clients;
    const char *native; /* librdkafka's name, if it differs. */
    translator *translate;
    const char *refusal; /* What to do instead. */
};

static weir_status refuse(const translation *t, const char *hint, weir_error *err) {
    weir_error_set(err, WEIR_ERR_USAGE, "'%s' is not supported", t->key);
    return weir_error_hint(err, "%s", hint);
}

static void notice(const translation *t, const char *words) {
    const char *line = weir_arena_format(t->arena, "'%s' %s", t->key, words);
    for (size_t i = 0; i < t->notices->count; i++)
        if (strcmp(t->notices->items[i], line) == 0) return;
    WEIR_ARENA_PUSH(t->arena, *t->notices, line);
}

static void push(translation *t, unsigned clients, weir_kafka_property property) {
    if (clients & CONSUMER) WEIR_ARENA_PUSH(t->arena, t->properties->consumer, property);
    if (clients & PRODUCER) WEIR_ARENA_PUSH(t->arena, t->properties->producer, property);
}

static weir_status add(translation *t, unsigned clients, const char *name, const char *value,
                       weir_error *err) {
    weir_kafka_property property = {name, value};
    if (!weir_find_reference(value)) WEIR_TRY(weir_kafka_credential_check(property, err));
    /* Secrets are free text, which librdkafka never finds fault with, and so never quotes. */
    char why[256];
    if (rd_kafka_conf_set(t->trial, name, value, why, sizeof why) != RD_KAFKA_CONF_OK) {
        why[strcspn(why, "\n")] = '\0';
        return weir_error_set(err, WEIR_ERR_USAGE, "librdkafka %s does not accept '%s': %s",
                              rd_kafka_version_str(), t->key, why);
    }
    push(t, clients, property);
    return WEIR_OK;
}

/* Keeps it under its Java name, for credentials.c to deal with when a client opens. */
static weir_status on_connecting(translation *t, const rule *r, const char *value,
                                 weir_error *err) {
    (void)err;
    push(t, BOTH, (weir_kafka_property){r->name, value});
    return WEIR_OK;
}

static weir_status as_is(translation *t, const rule *r, const char *value, weir_error *err) {
    return add(t, r->clients, r->native ? r->native : r->name, value, err);
}

static weir_status socket_buffer(translation *t, const rule *r, const char *value,
                                 weir_error *err) {
    return as_is(t, r, strcmp(value, "-1") == 0 ? "0" : value, err); /* The system's default. */
}

static weir_status host_check(translation *t, const rule *r, const char *value, weir_error *err) {
    return as_is(t, r, value[0] ? value : "none", err);
}

static weir_status fetch_limit(translation *t, const rule *r, const char *value, weir_error *err) {
    WEIR_TRY(as_is(t, r, value, err));
    /* librdkafka wants a fetch to be no smaller than a request, even where nothing is produced. */
    return strtoll(value, NULL, 10) < 1000000 ? add(t, CONSUMER, "message.max.bytes", value, err)
                                              : WEIR_OK;
}

static weir_status jaas_line(translation *t, const rule *r, const char *value, weir_error *err) {
    if (weir_starts_with(value, "${")) return on_connecting(t, r, value, err);
    weir_kafka_property_list login = {0};
    WEIR_TRY(weir_kafka_jaas_translate(value, t->arena, &login, err));
    for (size_t i = 0; i < login.count; i++)
        WEIR_TRY(add(t, r->clients, login.items[i].name, login.items[i].value, err));
    return WEIR_OK;
}

static weir_status token_endpoint(translation *t, const rule *r, const char *value,
                                  weir_error *err) {
    WEIR_TRY(add(t, BOTH, "sasl.oauthbearer.method", "oidc", err));
    return as_is(t, r, value, err);
}

static weir_status login_handler(translation *t, const rule *r, const char *value,
                                 weir_error *err) {
    const char *dot = strrchr(value, '.');
    if (dot && strcmp(dot, ".OAuthBearerLoginCallbackHandler") == 0) return WEIR_OK; /* Built in. */
    return refuse(t, r->refusal, err);
}

/* A store is told by its contents, so this only refuses the kinds that cannot be read. */
static weir_status store_type(translation *t, const rule *r, const char *value, weir_error *err) {
    bool known = strcasecmp(value, "PEM") == 0 || strcasecmp(value, "PKCS12") == 0 ||
                 strcasecmp(value, "JKS") == 0;
    return known ? WEIR_OK : refuse(t, r->refusal, err);
}

/* librdkafka cannot be held to a version. OpenSSL 3 takes none below 1.2, so that is the most
 * that can be promised. */
static weir_status tls_versions(translation *t, const rule *r, const char *value, weir_error *err) {
    bool is_list = strcmp(r->name, "ssl.enabled.protocols") == 0; /* The other has a fallback. */
    if (!strstr(value, is_list ? "TLSv1.2" : "TLS")) return refuse(t, r->refusal, err);
    notice(t, "is taken to mean TLS 1.2 or later");
    return WEIR_OK;
}

#define NO_JAVA "Weir loads no Java classes."
#define STORE_TYPES "Weir reads JKS, PKCS12 and PEM stores."
#define BY_OPENSSL "Protocol versions and ciphers follow the system's OpenSSL configuration."
#define OWN_OFFSETS "Weir keeps offsets in its checkpoints, and joins no consumer group."

static const rule rules[] = {
    /* Connections. */
    {"client.rack", .clients = CONSUMER},
    {"client.dns.lookup", .clients = BOTH},
    {"broker.address.family", .clients = BOTH},
    {"connections.max.idle.ms", .clients = BOTH},
    {"metadata.max.age.ms", .clients = BOTH},
    {"reconnect.backoff.ms", .clients = BOTH},
    {"reconnect.backoff.max.ms", .clients = BOTH},
    {"socket.connection.setup.timeout.ms", .clients = BOTH},
    {"socket.keepalive.enable", .clients = BOTH},
    {"enable.metrics.push", .clients = BOTH},
    {"send.buffer.bytes", BOTH, "socket.send.buffer.bytes", .translate = socket_buffer},
    {"receive.buffer.bytes", BOTH, "socket.receive.buffer.bytes", .translate = socket_buffer},

    /* Security, by Java's names. */
    {"security.protocol", .clients = BOTH},
    {"sasl.mechanism", .clients = BOTH},
    {"sasl.jaas.config", BOTH, .translate = jaas_line},
    {"sasl.kerberos.service.name", .clients = BOTH},
    {"sasl.oauthbearer.token.endpoint.url", BOTH, .translate = token_endpoint},
    {"sasl.oauthbearer.client.credentials.client.id", BOTH, .native = "sasl.oauthbearer.client.id"},
    {"sasl.oauthbearer.client.credentials.client.secret", BOTH,
     .native = "sasl.oauthbearer.client.secret"},
    {"sasl.login.callback.handler.class", .translate = login_handler, .refusal = NO_JAVA},
    {"sasl.client.callback.handler.class", .refusal = NO_JAVA},
    {"ssl.endpoint.identification.algorithm", BOTH, .translate = host_check},
    {"ssl.truststore.type", .translate = store_type, .refusal = STORE_TYPES},
    {"ssl.truststore.location", .translate = on_connecting},
    {"ssl.truststore.password", .translate = on_connecting},
    {"ssl.truststore.certificates", BOTH, .native = "ssl.ca.pem"},
    {"ssl.keystore.type", .translate = store_type, .refusal = STORE_TYPES},
    {"ssl.keystore.location", .translate = on_connecting},
    {"ssl.keystore.password", .translate = on_connecting},
    {"ssl.keystore.key", BOTH, .native = "ssl.key.pem"},
    {"ssl.keystore.certificate.chain", BOTH, .native = "ssl.certificate.pem"},
    {"ssl.key.password", .clients = BOTH},
    {"ssl.protocol", .translate = tls_versions, .refusal = BY_OPENSSL},
    {"ssl.enabled.protocols", .translate = tls_versions, .refusal = BY_OPENSSL},
    {"ssl.cipher.suites", .refusal = BY_OPENSSL},

    /* Security, by librdkafka's. */
    {"sasl.username", .clients = BOTH},
    {"sasl.password", .clients = BOTH},
    {"sasl.kerberos.principal", .clients = BOTH},
    {"sasl.kerberos.keytab", .clients = BOTH},
    {"sasl.oauthbearer.client.id", .clients = BOTH},
    {"sasl.oauthbearer.client.secret", .clients = BOTH},
    {"sasl.oauthbearer.scope", .clients = BOTH},
    {"ssl.ca.location", .clients = BOTH},
    {"ssl.certificate.location", .clients = BOTH},
    {"ssl.key.location", .clients = BOTH},
    {"ssl.crl.location", .clients = BOTH},

    /* Reading. */
    {"isolation.level", .clients = CONSUMER},
    {"check.crcs", .clients = CONSUMER},
    {"fetch.min.bytes", .clients = CONSUMER},
    {"fetch.max.bytes", CONSUMER, .translate = fetch_limit},
    {"fetch.max.wait.ms", CONSUMER, .native = "fetch.wait.max.ms"},
    {"max.partition.fetch.bytes", .clients = CONSUMER},
    {"group.instance.id", .refusal = OWN_OFFSETS},

    /* Writing. */
    {"acks", .clients = PRODUCER},
    {"batch.size", .clients = PRODUCER},
    {"compression.type", .clients = PRODUCER},
    {"delivery.timeout.ms", .clients = PRODUCER},
    {"enable.idempotence", .clients = PRODUCER},
    {"linger.ms", .clients = PRODUCER},
    {"max.in.flight.requests.per.connection", .clients = PRODUCER},
    {"max.request.size", PRODUCER, .native = "message.max.bytes"},
    {"request.timeout.ms", .clients = PRODUCER},
    {"retries", .clients = PRODUCER},
    {"retry.backoff.ms", .clients = PRODUCER},
    {"transaction.timeout.ms", .clients = PRODUCER},
    {"transactional.id", .refusal = "Weir names its ids from 'sink.transactional-id-prefix'."},
    {"partitioner.class", .refusal = NO_JAVA " See 'sink.partitioner'."},
    {"interceptor.classes", .refusal = NO_JAVA},
    {"key.serializer", .refusal = NO_JAVA " See 'key.format'."},
    {"key.deserializer", .refusal = NO_JAVA " See 'key.format'."},
    {"value.serializer", .refusal = NO_JAVA " See 'format'."},
    {"value.deserializer", .refusal = NO_JAVA " See 'format'."},

    /* These tune machinery that Weir does not have. */
    {.name = "allow.auto.create.topics"},
    {.name = "auto.commit.interval.ms"},
    {.name = "buffer.memory"},
    {.name = "config.providers"},
    {.name = "config.providers.env.class"},
    {.name = "config.providers.file.class"},
    {.name = "default.api.timeout.ms"},
    {.name = "enable.auto.commit"},
    {.name = "heartbeat.interval.ms"},
    {.name = "max.block.ms"},
    {.name = "max.poll.interval.ms"},
    {.name = "max.poll.records"},
    {.name = "metric.reporters"},
    {.name = "partition.assignment.strategy"},
    {.name = "register.consumer.metrics"},
    {.name = "register.producer.metrics"},
    {.name = "session.timeout.ms"},
};

typedef struct {
    weir_kafka_properties properties;
    int offset_reset;
} own_properties;

#define FIELD(name) offsetof(own_properties, properties.name)

static const weir_option own_options[] = {
    {"bootstrap.servers", WEIR_OPTION_STRING, FIELD(servers), .required = true},
    {"group.id", WEIR_OPTION_STRING, .offset = FIELD(group_id)},
    {"client.id", WEIR_OPTION_STRING, FIELD(client_id), .alias = "client.id.prefix"},
    {"auto.offset.reset", WEIR_OPTION_CHOICE, offsetof(own_properties, offset_reset),
     .fallback = "none", .choices = "none|earliest|latest"},
    {"commit.offsets.on.checkpoint", WEIR_OPTION_BOOL, FIELD(commit_offsets), .fallback = "true"},
    {"partition.discovery.interval.ms", WEIR_OPTION_INT, FIELD(discovery_ms), .min = -1},
    {0},
};

/* The secrets among the properties, and those that say where they are sent. */
static const weir_option login_options[] = {
    {"bootstrap.servers", .names_server = true},
    {"security.protocol", .names_server = true},
    {"sasl.mechanism", .names_server = true},
    {"sasl.username", .names_server = true},
    {"sasl.oauthbearer.token.endpoint.url", .names_server = true},
    {"sasl.oauthbearer.client.id", .names_server = true},
    {"sasl.oauthbearer.client.credentials.client.id", .names_server = true},
    {"sasl.jaas.config", .secret = true},
    {"sasl.password", .secret = true},
    {"sasl.oauthbearer.client.secret", .secret = true},
    {"sasl.oauthbearer.client.credentials.client.secret", .secret = true},
    {"ssl.truststore.password", .secret = true},
    {"ssl.keystore.password", .secret = true},
    {"ssl.keystore.key", .secret = true},
    {"ssl.key.password", .secret = true},
    {0},
};

static const rule *find_rule(const char *name) {
    for (size_t i = 0; i < WEIR_COUNT(rules); i++)
        if (strcmp(rules[i].name, name) == 0) return &rules[i];
    return NULL;
}

static weir_status refuse_unknown(const translation *t, weir_error *err) {
    weir_suggestion suggestion = {.given = t->key + strlen(PREFIX)};
    for (size_t i = 0; i < WEIR_COUNT(rules); i++)
        weir_suggestion_offer(&suggestion, rules[i].name);
    for (const weir_option *own = own_options; own->key; own++)
        weir_suggestion_offer(&suggestion, own->key);
    weir_error_set(err, WEIR_ERR_USAGE, "'%s' is not a Kafka property that Weir supports", t->key);
    return weir_suggestion_hint(&suggestion, err);
}

static weir_status translate(translation *t, weir_setting *setting, weir_error *err) {
    const rule *r = find_rule(setting->key + strlen(PREFIX));
    if (!r) return setting->used ? WEIR_OK : refuse_unknown(t, err);
    setting->used = true;
    const char *value = weir_arena_format(t->arena, "%s", setting->value);
    if (r->translate) return r->translate(t, r, value, err);
    if (r->refusal) return refuse(t, r->refusal, err);
    if (r->clients) return as_is(t, r, value, err);
    notice(t, "has no effect in Weir");
    return WEIR_OK;
}

/* A login that would not be used is as good as dropped. */
static weir_status check_security(const weir_kafka_property_list *list, weir_error *err) {
    const char *protocol = weir_kafka_property_find(list, "security.protocol");
    for (size_t i = 0; !protocol && i < list->count; i++) {
        const char *name = list->items[i].name;
        if (!weir_starts_with(name, "sasl.") && !weir_starts_with(name, "ssl.")) continue;
        weir_error_set(err, WEIR_ERR_USAGE,
                       "the table has %s properties, but no 'properties.security.protocol'",
                       name[1] == 'a' ? "SASL" : "TLS");
        return weir_error_hint(err, "Set it to SSL, SASL_SSL or SASL_PLAINTEXT. Without it they "
                                    "would go unused, and nothing would be encrypted.");
    }
    return WEIR_OK;
}

static const char *keep(weir_arena *arena, const char *string) {
    return string ? weir_arena_format(arena, "%s", string) : NULL;
}

weir_status weir_kafka_properties_read(weir_options *options, weir_arena *arena,
                                       weir_names *notices, weir_kafka_properties *properties,
                                       weir_error *err) {
    static const char *const resets[] = {NULL, "earliest", "latest"};
    own_properties own = {0};
    WEIR_TRY(weir_options_read(options, PREFIX, own_options, &own, err));
    weir_options_mark_secrets(options, PREFIX, login_options);
    *properties = own.properties;
    properties->servers = keep(arena, properties->servers);
    properties->group_id = keep(arena, properties->group_id);
    properties->client_id = keep(arena, properties->client_id);
    properties->offset_reset = resets[own.offset_reset];
    if (properties->servers[strspn(properties->servers, " ,")] == '\0') {
        options->culprit = PREFIX "bootstrap.servers";
        return weir_error_set(err, WEIR_ERR_USAGE, "'%s' names no broker", options->culprit);
    }

    translation t = {options, arena, notices, properties, rd_kafka_conf_new(), NULL};
    weir_status status = WEIR_OK;
    for (size_t i = 0; status == WEIR_OK && i < options->given.count; i++) {
        t.key = options->given.items[i].key;
        if (weir_starts_with(t.key, PREFIX)) status = translate(&t, &options->given.items[i], err);
    }
    rd_kafka_conf_destroy(t.trial);
    if (status != WEIR_OK) options->culprit = t.key;
    return status == WEIR_OK ? check_security(&properties->consumer, err) : status;
}

const char *weir_kafka_property_find(const weir_kafka_property_list *list, const char *name) {
    for (size_t i = list->count; i-- > 0;)
        if (strcmp(list->items[i].name, name) == 0) return list->items[i].value;
    return NULL;
}
