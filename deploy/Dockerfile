# From the top of the repository:
#   docker build -f deploy/Dockerfile -t harness-node --build-arg VERSION="$(git describe --tags --always --dirty)" .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=${VERSION}" -o /harness-node ./cmd/harness-node

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bash ca-certificates curl git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/harness-node harness \
    && install -d -o harness -g harness -m 0700 /var/lib/harness-node /work
COPY --from=build /harness-node /usr/local/bin/harness-node

USER 10001:10001
ENV HOME=/var/lib/harness-node
VOLUME /var/lib/harness-node
# Workdirs may lie under the folder in which the node starts.
WORKDIR /work
EXPOSE 7777
HEALTHCHECK --interval=10s --start-period=60s CMD ["curl", "-fsS", "http://127.0.0.1:7777/live"]
# MCP servers, and commands in a partial sandbox, leave orphans, which only an init reaps.
ENTRYPOINT ["tini", "--", "harness-node"]
CMD ["serve", "--addr", ":7777"]
