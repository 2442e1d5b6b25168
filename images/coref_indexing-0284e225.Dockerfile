# Cell coref_indexing-0284e225, rendered by compatgrid.
# `compatgrid repro coref_indexing-0284e225` writes the folder in which this builds.

FROM debian:bookworm-slim AS runtime
# Python 3.9, from conda-forge
USER root
RUN for id in 1001 1002; do getent passwd $id >/dev/null || { echo "cell$id:x:$id:$id::/tmp/cell/home:/bin/sh" >>/etc/passwd && echo "cell$id:x:$id:" >>/etc/group; }; done
COPY runtime /opt/runtime
USER 1001:1001
ENTRYPOINT ["/opt/runtime/bin/python", "-IS", "/opt/job/runner.py", "--plain"]

# `run` mounts what follows; `run --bake` builds it.
FROM runtime AS packages
# torch 1.13.0
# spacy 3.4.2
# spacy-experimental 0.6.1
# The rest is locked as of 2023-02-20. Large packages come first, in a layer that cells share.
COPY --chown=1001:1001 large /opt
COPY --chown=1001:1001 rest /opt
# scenarios/coref_indexing.py, on cuda
COPY job /opt/job
