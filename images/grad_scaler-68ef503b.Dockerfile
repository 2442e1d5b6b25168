# Cell grad_scaler-68ef503b, rendered by compatgrid.
# `compatgrid repro grad_scaler-68ef503b` writes the folder in which this builds.

FROM debian:bookworm-slim AS runtime
# Python 3.9 and the libraries of CUDA 10.2, from conda-forge
USER root
RUN for id in 1001 1002; do getent passwd $id >/dev/null || { echo "cell$id:x:$id:$id::/tmp/cell/home:/bin/sh" >>/etc/passwd && echo "cell$id:x:$id:" >>/etc/group; }; done
COPY runtime /opt/runtime
USER 1001:1001
ENTRYPOINT ["/opt/runtime/bin/python", "-IS", "/opt/job/runner.py", "--plain"]

# `run` mounts what follows; `run --bake` builds it.
FROM runtime AS packages
# cupy 10.6.0
# torch 1.10.0
# thinc 8.0.16
# packaging
# The rest is locked as of 2022-08-10. Large packages come first, in a layer that cells share.
COPY --chown=1001:1001 large /opt
COPY --chown=1001:1001 rest /opt
# scenarios/grad_scaler.py, on cuda, MIXED_PRECISION=on
COPY job /opt/job
