# Cell from_dlpack-7b2ed0fe, rendered by compatgrid. In the matrix file's folder:
#   docker build -t cell -f THIS_FILE . && docker run --rm --network none --gpus all cell

FROM debian:bookworm-slim AS tools
ARG APT_MIRROR CA_CERTIFICATE PIP_INDEX_URL CONDA_CHANNEL=https://conda.anaconda.org/conda-forge
RUN [ -z "$APT_MIRROR" ] || sed -Ei "s|https?://[^/]+|$APT_MIRROR|" $(find /etc/apt/sources.list* -type f)
RUN apt-get update && apt-get install -y --no-install-recommends bzip2 curl python3-pip
RUN echo "$CA_CERTIFICATE" >>/etc/ssl/certs/ca-certificates.crt
RUN pip install --break-system-packages 'uv==0.13.*'
RUN curl -fsSL $CONDA_CHANNEL/linux-$(uname -m | sed s/x86_//)/micromamba-2.9.0-0.tar.bz2 \
  | tar -xjC /usr/local bin/micromamba

FROM tools AS build
ARG UV_DEFAULT_INDEX UV_INDEX CONDA_CHANNEL=https://conda.anaconda.org/conda-forge
ARG SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt UV_NO_CACHE=1
RUN micromamba create -y -c $CONDA_CHANNEL -p /opt/runtime python==3.9.23 'cudatoolkit=10.2.*' \
 && micromamba remove -y -p /opt/runtime --force pip setuptools wheel
RUN uv venv --python /opt/runtime/bin/python /opt/cell
ENV VIRTUAL_ENV=/opt/cell
RUN uv pip install --no-deps blis==0.7.8 catalogue==2.0.8 cupy-cuda102==10.6.0 cymem==2.0.6 \
    fastrlock==0.8 murmurhash==1.0.7 numpy==1.22.0 packaging==21.3 preshed==3.0.6 pydantic==1.8.2 \
    pyparsing==3.0.9 setuptools==63.4.3 srsly==2.4.4 thinc==8.0.17 torch==1.10.0 typing-extensions==4.3.0 \
    wasabi==0.10.1

FROM debian:bookworm-slim AS cell
COPY --from=build --chown=1001:1001 /opt /opt
RUN echo cell1001:x:1001:1001::/tmp/cell/home:/bin/sh >>/etc/passwd && echo cell1001:x:1001: >>/etc/group
ENV HOME=/tmp/cell/home USER=cell1001 LANG=C.UTF-8 PYTHONUNBUFFERED=1 CUDA_PATH=/opt/runtime \
    COMPATGRID_DEVICE=cuda COMPATGRID_JUNIT=/tmp/cell/junit.xml VIRTUAL_ENV=/opt/cell \
    PATH=/opt/cell/bin:/opt/runtime/bin:$PATH
WORKDIR /tmp/cell/work
COPY scenarios/from_dlpack.py ./scenarios/
RUN mkdir -p /tmp/cell/home && chown -R 1001:1001 /tmp/cell
USER 1001:1001
CMD ["timeout", "--foreground", "--verbose", "300", "python", "scenarios/from_dlpack.py"]
# compatgrid-inputs:a22af038f09a3dd1
# compatgrid-stamp:fbc8b183d0c20118
