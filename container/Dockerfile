# compatgrid itself, for hosts that are not Linux. docs/mac-and-windows.md says how to run it. In the checkout's folder:
#   docker build -t compatgrid -f container/Dockerfile .
FROM debian:bookworm-slim

# Behind a proxy that signs with its own certificate: --build-arg CA_CERTIFICATE="$(cat proxy.pem)"
ARG CA_CERTIFICATE PIP_INDEX_URL
ENV LANG=C.UTF-8 SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt

# `compatgrid shell` needs Docker's client, which Debian packages only together with the engine.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates git python3-venv \
 && cd /tmp && apt-get download docker.io && dpkg-deb --fsys-tarfile docker.io_*.deb | tar -xC / ./usr/bin/docker \
 && rm -rf docker.io_*.deb /var/lib/apt/lists/* \
 && echo "$CA_CERTIFICATE" >>"$SSL_CERT_FILE" && python3 -m venv /opt/compatgrid

COPY . /tmp/source
RUN PIP_CERT="$SSL_CERT_FILE" /opt/compatgrid/bin/pip install --no-cache-dir /tmp/source \
 && install -m 644 /tmp/source/container/start.py /opt && rm -r /tmp/source

ENV COMPATGRID_BACKEND=docker
WORKDIR /project
ENTRYPOINT ["/opt/compatgrid/bin/python", "-I", "/opt/start.py"]
