# Only saturatr, so it also builds on arm64, where the guest cannot run.
ARG BASE_IMAGE=debian:12-slim
FROM ${BASE_IMAGE} AS build
COPY tools/install-packages /
RUN sh /install-packages gcc libc6-dev make
COPY saturatr /source
RUN make -C /source OUT=/saturatr
COPY containers/saturatr-entrypoint /
RUN chmod 755 /saturatr-entrypoint

FROM ${BASE_IMAGE}
COPY --from=build /saturatr /saturatr-entrypoint /usr/bin/
WORKDIR /results
ENTRYPOINT ["saturatr-entrypoint"]
CMD ["server"]
