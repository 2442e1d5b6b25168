# Cell coref_indexing-6c24e59e, rendered by compatgrid. In the matrix file's folder:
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
RUN micromamba create -y -c $CONDA_CHANNEL -p /opt/runtime python==3.9.23 \
 && micromamba remove -y -p /opt/runtime --force pip setuptools wheel
RUN uv venv --python /opt/runtime/bin/python /opt/cell
ENV VIRTUAL_ENV=/opt/cell
RUN uv pip install --no-deps blis==0.7.9 catalogue==2.0.8 certifi==2022.12.7 charset-normalizer==3.0.1 \
    click==8.1.3 confection==0.0.4 cymem==2.0.7 idna==3.4 jinja2==3.1.2 langcodes==3.3.0 \
    markupsafe==2.1.2 murmurhash==1.0.9 numpy==1.24.2 nvidia-cublas-cu11==11.10.3.66 \
    nvidia-cuda-nvrtc-cu11==11.7.99 nvidia-cuda-runtime-cu11==11.7.99 nvidia-cudnn-cu11==8.5.0.96 \
    packaging==23.0 pathy==0.10.1 preshed==3.0.8 pydantic==1.10.5 requests==2.28.2 setuptools==67.3.3 \
    smart-open==6.3.0 spacy==3.4.2 spacy-experimental==0.6.0 spacy-legacy==3.0.12 spacy-loggers==1.0.4 \
    srsly==2.4.5 thinc==8.1.7 torch==1.13.0 tqdm==4.64.1 typer==0.4.2 typing-extensions==4.5.0 \
    urllib3==1.26.14 wasabi==0.10.1 wheel==0.38.4

FROM debian:bookworm-slim AS cell
COPY --from=build --chown=1001:1001 /opt /opt
RUN echo cell1001:x:1001:1001::/tmp/cell/home:/bin/sh >>/etc/passwd && echo cell1001:x:1001: >>/etc/group
ENV HOME=/tmp/cell/home USER=cell1001 LANG=C.UTF-8 PYTHONUNBUFFERED=1 COMPATGRID_DEVICE=cpu \
    COMPATGRID_JUNIT=/tmp/cell/junit.xml VIRTUAL_ENV=/opt/cell PATH=/opt/cell/bin:/opt/runtime/bin:$PATH
WORKDIR /tmp/cell/work
COPY scenarios/coref_indexing.py ./scenarios/
RUN mkdir -p /tmp/cell/home && chown -R 1001:1001 /tmp/cell
USER 1001:1001
CMD ["timeout", "--foreground", "--verbose", "300", "python", "scenarios/coref_indexing.py"]
# compatgrid-inputs:1ea8a21873beb2ff
# compatgrid-stamp:eb4b91091cd811c9
