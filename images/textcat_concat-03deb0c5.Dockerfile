# Cell textcat_concat-03deb0c5, rendered by compatgrid. In the matrix file's folder:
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
RUN apt-get update && apt-get install -y --no-install-recommends g++ git make patch
ARG UV_DEFAULT_INDEX UV_INDEX CONDA_CHANNEL=https://conda.anaconda.org/conda-forge
ARG SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt UV_NO_CACHE=1
RUN micromamba create -y -c $CONDA_CHANNEL -p /opt/runtime python==3.6.15 'cudatoolkit=10.0.*' \
 && micromamba remove -y -p /opt/runtime --force pip setuptools wheel
RUN micromamba create -y -c $CONDA_CHANNEL -p /tmp/stub \
    cuda-driver-dev_linux-$(uname -m | sed s/x86_//)=12.0 \
 && install -D /tmp/stub/targets/*/lib/stubs/libcuda.so /opt/stub/libcuda.so.1
RUN uv venv --python /opt/runtime/bin/python /opt/cell
ENV VIRTUAL_ENV=/opt/cell
RUN uv pip install --no-deps certifi==2019.11.28 chardet==3.0.4 cupy-cuda100==7.3.0 cymem==2.0.3 \
    fastrlock==0.4 idna==2.9 msgpack==0.5.6 msgpack-numpy==0.4.3.2 murmurhash==1.0.2 numpy==1.18.2 \
    plac==0.9.6 preshed==2.0.1 requests==2.23.0 setuptools==46.1.3 six==1.14.0 spacy==2.0.18 \
    thinc==6.12.1 tqdm==4.43.0 ujson==2.0.3 urllib3==1.25.8
RUN printf '%s\n' setuptools==46.1.3 wheel==0.34.2 >/tmp/tools.txt \
 && uv pip install --no-deps --build-constraints /tmp/tools.txt --no-binary cytoolz --no-binary dill \
    --no-binary regex --no-binary toolz --no-binary wrapt cytoolz==0.9.0.1 dill==0.2.9 regex==2018.1.10 \
    toolz==0.10.0 wrapt==1.10.11

FROM debian:bookworm-slim AS cell
COPY --from=build --chown=1001:1001 /opt /opt
RUN echo cell1001:x:1001:1001::/tmp/cell/home:/bin/sh >>/etc/passwd && echo cell1001:x:1001: >>/etc/group
ENV HOME=/tmp/cell/home USER=cell1001 LANG=C.UTF-8 PYTHONUNBUFFERED=1 CUDA_PATH=/opt/runtime \
    COMPATGRID_DEVICE=stub COMPATGRID_JUNIT=/tmp/cell/junit.xml VIRTUAL_ENV=/opt/cell \
    PATH=/opt/cell/bin:/opt/runtime/bin:$PATH \
    LD_LIBRARY_PATH=/opt/stub${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
WORKDIR /tmp/cell/work
COPY scenarios/textcat_concat.py ./scenarios/
RUN mkdir -p /tmp/cell/home && chown -R 1001:1001 /tmp/cell
USER 1001:1001
CMD ["timeout", "--foreground", "--verbose", "300", "python", "scenarios/textcat_concat.py"]
# compatgrid-inputs:126bdc9814af03f6
# compatgrid-stamp:e01480a5a8aa8cfd
