# Cell textcat_concat-d03a7331, rendered by compatgrid.
# `compatgrid repro textcat_concat-d03a7331` writes the folder in which this builds.

FROM debian:bookworm-slim AS runtime
# Python 3.6 and the libraries of CUDA 10.0, from conda-forge
USER root
RUN for id in 1001 1002; do getent passwd $id >/dev/null || { echo "cell$id:x:$id:$id::/tmp/cell/home:/bin/sh" >>/etc/passwd && echo "cell$id:x:$id:" >>/etc/group; }; done
COPY runtime /opt/runtime
USER 1001:1001
ENTRYPOINT ["/opt/runtime/bin/python", "-IS", "/opt/job/runner.py", "--plain"]

# `run` mounts what follows; `run --bake` builds it.
FROM runtime AS packages
# cupy 7.3.0
# spacy 2.2.2
# setuptools
# The rest is locked as of 2020-03-25. Large packages come first, in a layer that cells share.
COPY --chown=1001:1001 large /opt
COPY --chown=1001:1001 rest /opt
# scenarios/textcat_concat.py, on cuda
COPY job /opt/job
