# Cell scatter_add-caed9b6f, rendered by compatgrid. In the matrix file's folder:
#   docker build -t cell -f THIS_FILE . && docker run --rm --network none cell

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
RUN micromamba create -y -c $CONDA_CHANNEL -p /opt/runtime python==3.6.15 'cudatoolkit=10.0.*' \
 && micromamba remove -y -p /opt/runtime --force pip setuptools wheel
RUN micromamba create -y -c $CONDA_CHANNEL -p /tmp/stub \
    cuda-driver-dev_linux-$(uname -m | sed s/x86_//)=12.0 \
 && install -D /tmp/stub/targets/*/lib/stubs/libcuda.so /opt/stub/libcuda.so.1
RUN uv venv --python /opt/runtime/bin/python /opt/cell
ENV VIRTUAL_ENV=/opt/cell
RUN uv pip install --no-deps blis==0.7.4 catalogue==1.0.0 cupy-cuda100==7.3.0 cymem==2.0.5 fastrlock==0.5 \
    importlib-metadata==3.3.0 murmurhash==1.0.5 numpy==1.19.4 plac==1.1.3 preshed==3.0.5 six==1.15.0 \
    srsly==1.0.5 thinc==7.4.3 tqdm==4.54.1 typing-extensions==3.7.4.3 wasabi==0.8.0 zipp==3.4.0

FROM debian:bookworm-slim AS cell
COPY --from=build --chown=1001:1001 /opt /opt
RUN echo cell1001:x:1001:1001::/tmp/cell/home:/bin/sh >>/etc/passwd && echo cell1001:x:1001: >>/etc/group
ENV HOME=/tmp/cell/home USER=cell1001 LANG=C.UTF-8 PYTHONUNBUFFERED=1 CUDA_PATH=/opt/runtime \
    COMPATGRID_DEVICE=stub COMPATGRID_JUNIT=/tmp/cell/junit.xml VIRTUAL_ENV=/opt/cell \
    PATH=/opt/cell/bin:/opt/runtime/bin:$PATH \
    LD_LIBRARY_PATH=/opt/stub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
WORKDIR /tmp/cell/work
COPY scenarios/scatter_add.py ./scenarios/
RUN mkdir -p /tmp/cell/home && chown -R 1001:1001 /tmp/cell
USER 1001:1001
CMD ["timeout", "--foreground", "--verbose", "300", "python", "scenarios/scatter_add.py"]
# compatgrid-inputs:408840de1df69a3a
# compatgrid-stamp:8ff5432bd8e639bd
