# From the top of the checkout: docker build -f docker/Dockerfile --target cuda|cuda-slim|cpu|balancer .
# Any base must be Debian 12 or Ubuntu 24.04, and the two for CUDA must be the same one of those.
ARG CUDA_BUILD_BASE=nvidia/cuda:13.0.2-cudnn-devel-ubuntu24.04
ARG CUDA_BASE=ubuntu:24.04
ARG CPU_BASE=debian:12-slim


FROM ${CPU_BASE} AS balancer
# Debian keeps only the latest fix of each package, so a pinned version would soon be gone.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends haproxy \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY docker/balancer /usr/share/tensord/balancer
USER 65534:65534
EXPOSE 8642
HEALTHCHECK --interval=10s CMD ["bash", "-c", "</dev/tcp/127.0.0.1/8642"]
# HAProxy's signal to finish the running requests first.
STOPSIGNAL SIGUSR1
ENTRYPOINT ["/usr/share/tensord/balancer/tensord-balancer"]


FROM ${CPU_BASE} AS cpu-build
WORKDIR /src
COPY . .
RUN ./dev package


FROM ${CPU_BASE} AS cpu
COPY --from=cpu-build /src/build/*.deb /src/docker/install.sh /tmp/
RUN /tmp/install.sh
ENV TENSORD_DEVICE=cpu \
    TENSORD_LISTEN=0.0.0.0:8642 \
    TENSORD_LOCAL_HOSTS_ONLY=1 \
    TENSORD_STATE_DIR=/var/lib/tensord \
    TENSORD_KERNEL_CACHE=/var/cache/tensord/kernels
USER 8642:8642
VOLUME ["/var/lib/tensord", "/var/cache/tensord"]
EXPOSE 8642
HEALTHCHECK --interval=10s --start-period=10m CMD ["tensorctl", "health", "--ready"]
ENTRYPOINT ["tensord"]


FROM ${CUDA_BUILD_BASE} AS cuda-build
WORKDIR /src
COPY . .
RUN ./dev package && test -f build/lib/tensord/tensord-cuda.so
# The libraries that the module loads, each under the one name that it is loaded by.
WORKDIR /usr/local/cuda/lib64
RUN mkdir /libraries && cp -L libcublasLt.so.13 libnvrtc.so.13 libnvrtc-builtins.so.13.? /libraries
# Those that it loads on first use, and can do without.
RUN mkdir /optional && find /usr/lib /usr/local/cuda/ -name 'libcudnn*.so.9' ! -name 'libcudnn_adv.*' \
    -exec cp -L -t /optional {} + && test -f /optional/libcudnn.so.9
RUN cp -L libcufft.so.12 libcusolver.so.12 libcusparse.so.12 libcublas.so.13 libnvJitLink.so.13 /optional


FROM ${CUDA_BASE} AS cuda-slim
COPY --from=cuda-build /libraries /usr/local/lib
COPY --from=cuda-build /src/build/*.deb /src/docker/install.sh /tmp/
RUN /tmp/install.sh && ldconfig
# With cuda:0 rather than auto, a container that was given no GPU stops and says so.
# GKE mounts the driver in /usr/local/nvidia, and does not tell the loader.
ENV TENSORD_DEVICE=cuda:0 \
    TENSORD_LISTEN=0.0.0.0:8642 \
    TENSORD_LOCAL_HOSTS_ONLY=1 \
    TENSORD_STATE_DIR=/var/lib/tensord \
    TENSORD_KERNEL_CACHE=/var/cache/tensord/kernels \
    CUDA_CACHE_PATH=/var/cache/tensord/driver \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    NVIDIA_REQUIRE_CUDA="cuda>=13.0"
USER 8642:8642
VOLUME ["/var/lib/tensord", "/var/cache/tensord"]
EXPOSE 8642
HEALTHCHECK --interval=10s --start-period=10m CMD ["tensorctl", "health", "--ready"]
ENTRYPOINT ["tensord"]


FROM cuda-slim AS cuda
COPY --from=cuda-build /optional /usr/local/lib
USER 0
RUN ldconfig
USER 8642:8642
