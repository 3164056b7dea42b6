ARG BASE_IMAGE=debian:12-slim
FROM ${BASE_IMAGE}

ENV CELLBENCH_CACHE=/var/cache/cellbench MPLCONFIGDIR=/var/cache/cellbench/matplotlib \
    PATH=/opt/venv/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 HOME=/tmp
WORKDIR /opt/cellbench

# The compiler stays in the image, for users' own algorithms.
COPY tools/install-packages tools/
COPY requirements/debian-python.txt requirements/debian-guest.txt requirements/debian-qemu.txt \
    requirements/
RUN sh tools/install-packages $(grep -hv '^#' requirements/debian-*.txt) && apt-get clean
COPY requirements/runtime.txt requirements/
RUN python3 -m venv /opt/venv && pip install --quiet --no-cache-dir -r requirements/runtime.txt

# The kernels take minutes, so their layer holds only what they are made from. They are not compiled
# if `cellbench guest export containers/guest.zip` has put them here. The pattern lets that be missing.
# QEMU's is always there, since only a running container can tell whether it may use ptrace.
COPY containers/entrypoint containers/guest.zi[p] containers/
COPY kernel/guest.config kernel/qemu.config kernel/
COPY kernel/patches kernel/patches
COPY runner/cellbench/support runner/cellbench/support
COPY runner/cellbench/guest/kernel.py runner/cellbench/guest/kernel_build.py \
    runner/cellbench/guest/kernel_source.py runner/cellbench/guest/tools.py runner/cellbench/guest/
COPY runner/cellbench/guest/qemu/kernel.py runner/cellbench/guest/qemu/
ARG CELLBENCH_KERNEL_MIRROR
ARG QEMU_KERNEL='from cellbench.guest.qemu.kernel import machine_kernel; machine_kernel()'
RUN [ -f containers/guest.zip ] \
    || PYTHONPATH=runner python -c "from cellbench.guest.kernel import kernel; kernel(); $QEMU_KERNEL"

# A container runs as whoever owns results/, so anyone may add to the cache.
COPY . .
ARG CELLBENCH_DEBIAN_MIRROR
RUN pip install --quiet --no-cache-dir . \
    && { [ ! -f containers/guest.zip ] || cellbench guest import containers/guest.zip; } \
    && python -c "$QEMU_KERNEL" && cellbench build && python -c 'import matplotlib.pyplot' \
    && mkdir -p $CELLBENCH_CACHE/downloads && chmod -R a+rX $CELLBENCH_CACHE/downloads \
    && find $CELLBENCH_CACHE -maxdepth 1 -type d -exec chmod 777 {} + \
    && install -m 755 containers/entrypoint /usr/bin/cellbench-entrypoint && rm -rf /tmp/.cache
WORKDIR /
ENTRYPOINT ["cellbench-entrypoint"]
