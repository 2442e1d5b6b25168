# Cell from_dlpack-06bb958f, rendered by compatgrid. In the matrix file's folder:
#   docker build -t cell -f THIS_FILE . && docker run --rm --network none --gpus all cell

FROM debian:bookworm-slim AS tools
ARG APT_MIRROR PIP_INDEX_URL CONDA_CHANNEL=conda-forge CA_CERTIFICATE SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
RUN if [ "$APT_MIRROR" ]; then find /etc/apt/sources.list* -type f | xargs sed -Ei "s|https?://[^/]+|$APT_MIRROR|"; fi && apt-get update && apt-get install -y --no-install-recommends python3-pip && echo "$CA_CERTIFICATE" >>/etc/ssl/certs/ca-certificates.crt && pip install --break-system-packages 'uv==0.13.*' 'py-rattler==0.30.*'
RUN python3 -c 'import asyncio, os, sys, rattler as r; asyncio.run(r.install(asyncio.run(r.solve(sys.argv[1:2], sys.argv[3:], virtual_packages=r.VirtualPackage.detect())), sys.argv[2], show_progress=False)); os._exit(0)' "$CONDA_CHANNEL" /opt/runtime 'python 3.9.*' 'cudatoolkit 10.2.*' && ln -s /opt/runtime /opt/cuda

FROM debian:bookworm-slim AS system
USER root

FROM system AS packages
ARG APT_MIRROR
RUN if [ "$APT_MIRROR" ]; then find /etc/apt/sources.list* -type f | xargs sed -Ei "s|https?://[^/]+|$APT_MIRROR|"; fi
USER root
RUN command -v g++ && command -v git || { apt-get update && apt-get install -y --no-install-recommends g++ git make patch && rm -rf /var/lib/apt/lists/*; }
COPY --from=tools /usr/local/bin/uv /usr/local/bin/
COPY --from=tools /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=tools /opt /opt
ARG UV_DEFAULT_INDEX UV_INDEX UV_PYTHON=/opt/cell UV_NO_CACHE=1 SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
RUN cd /tmp \
 && uv venv --python /opt/runtime/bin/python /opt/cell \
 && uv pip install --exclude-newer 2022-08-10T23:59:59Z --exclude-newer-package cupy-cuda102=false --exclude-newer-package torch=false --exclude-newer-package numpy=false --exclude-newer-package thinc=false cupy-cuda102==10.6.0 torch==1.9.0 numpy==1.22.0 thinc==8.1.0 packaging

# The compilers and uv are left behind, so that the scenario finds only what a cell has.
FROM system AS cell
COPY --from=tools /opt /opt
COPY --from=packages --chown=1001:1001 /opt/cell /opt/cell
USER root
RUN for id in 1001 1002; do getent passwd $id >/dev/null || { echo "cell$id:x:$id:$id::/tmp/cell/home:/bin/sh" >>/etc/passwd && echo "cell$id:x:$id:" >>/etc/group; }; done
WORKDIR /tmp/cell/work
COPY ["scenarios/from_dlpack.py", "./scenarios/from_dlpack.py"]
ENV HOME=/tmp/cell/home USER=cell1001 LANG=C.UTF-8 PYTHONUNBUFFERED=1 \
    COMPATGRID_JUNIT=/tmp/cell/junit.xml \
    COMPATGRID_DEVICE=cuda \
    VIRTUAL_ENV=/opt/cell PATH=/opt/cell/bin:/opt/runtime/bin:$PATH CUDA_PATH=/opt/cuda
RUN mkdir -p -- ../home && \
    chown -R 1001:1001 /tmp/cell
USER 1001:1001
CMD ["timeout", "--foreground", "--verbose", "300", "python", "scenarios/from_dlpack.py"]
# compatgrid-stamp:ce7405050364e4e8
