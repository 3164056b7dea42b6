ARG BASE_IMAGE=debian:12-slim
FROM ${BASE_IMAGE}

ENV CELLBENCH_CACHE=/var/cache/cellbench MPLCONFIGDIR=/var/cache/cellbench/matplotlib \
    PATH=/opt/venv/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 HOME=/tmp
WORKDIR /opt/cellbench

# The compiler stays in the image, for users' own algorithms.
COPY tools/install-packages tools/
COPY requirements/debian.txt requirements/
RUN sh tools/install-packages $(grep -v '^#' requirements/debian.txt) && apt-get clean
COPY requirements/runtime.txt requirements/
RUN python3 -m venv /opt/venv && pip install --quiet --no-cache-dir -r requirements/runtime.txt

# The kernel takes minutes, so its layer holds only what it is made from. It is not compiled if
# `cellbench guest export containers/guest.zip` has put one here. The pattern lets that be missing.
COPY containers/entrypoint containers/guest.zi[p] containers/
COPY kernel/guest.config kernel/
COPY kernel/patches kernel/patches
COPY runner/cellbench/support runner/cellbench/support
COPY runner/cellbench/guest/kernel.py runner/cellbench/guest/tools.py runner/cellbench/guest/
RUN [ -f containers/guest.zip ] \
    || PYTHONPATH=runner python -c 'from cellbench.guest.kernel import kernel; kernel()'

# A container runs as whoever owns results/, so anyone may add to the cache.
COPY . .
RUN pip install --quiet --no-cache-dir . \
    && { [ ! -f containers/guest.zip ] || cellbench guest import containers/guest.zip; } \
    && cellbench build && python -c 'import matplotlib.pyplot' \
    && mkdir -p $CELLBENCH_CACHE/downloads && chmod -R a+rX $CELLBENCH_CACHE/downloads \
    && find $CELLBENCH_CACHE -maxdepth 1 -type d -exec chmod 777 {} + \
    && install -m 755 containers/entrypoint /usr/bin/cellbench-entrypoint && rm -rf /tmp/.cache
WORKDIR /
ENTRYPOINT ["cellbench-entrypoint"]
