# Build from the top of the source:  docker build -f contrib/Dockerfile -t aecron .
# Run:  docker run --stop-timeout 20 -v ./jobs.d:/etc/aecron/jobs.d:ro -v aecron:/var/lib/aecron aecron
#
# The stop timeout covers the drain (5s) and a job's kill_grace (10s). Any --user will do, and so
# will --read-only with --tmpfs /tmp. Add the programs that your jobs need in an image of your own.

FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    autoconf automake gcc libc6-dev make pkgconf \
    libcap-dev libcurl4-openssl-dev libjansson-dev libseccomp-dev libsqlite3-dev \
    libncurses-dev libpcre2-dev libyaml-dev uthash-dev
COPY . /source
RUN cd /source && autoreconf -i && rm -f config.status && mkdir /build && cd /build && \
    /source/configure --without-pam --with-curl && \
    make -j"$(nproc)" && make install-strip DESTDIR=/staged

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends \
    ca-certificates libcap2 libcurl4 libjansson4 libncursesw6 libpcre2-8-0 libseccomp2 \
    libsqlite3-0 libyaml-0-2 ncurses-base tzdata && \
    rm -rf /var/lib/apt/lists/* && \
    mkdir -p /etc/aecron/jobs.d && install -d -m 700 -o 65534 -g 65534 /var/lib/aecron
COPY --from=build /staged/usr/local/bin /usr/local/bin
COPY --from=build /staged/usr/local/sbin /usr/local/sbin
COPY --from=build /staged/usr/local/libexec /usr/local/libexec
USER 65534:65534
VOLUME /var/lib/aecron
HEALTHCHECK CMD ["aectl", "ping"]
ENTRYPOINT ["aecrond", "--container"]
