# From the root of the checkout:  docker build -f deploy/Dockerfile -t weir:0.1.0 .

FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates cmake gcc libc6-dev make
# With micromamba on PATH, the build takes conda-forge's newer librdkafka and RocksDB.
COPY --from=mambaorg/micromamba:2.0.5 /bin/micromamba /usr/local/bin/
ENV WEIR_CACHE=/opt/weir-cache
COPY . /src
RUN make -C /src install PREFIX=/opt/weir

FROM debian:12-slim
RUN useradd --uid 10001 --home-dir /var/lib/weir --create-home weir
COPY --from=build /opt/weir /opt/weir
# OpenSSL and libcurl look for the public certificate authorities where they were first installed.
COPY --from=build /opt/weir-cache/libs/ssl /opt/weir-cache/libs/ssl
ENV PATH=/opt/weir/bin:$PATH
USER 10001
WORKDIR /var/lib/weir
# No shell in between, so that SIGTERM reaches Weir and it commits before it exits.
ENTRYPOINT ["weir"]
CMD ["--help"]
