# docker build --build-arg PLUGINS="xgboost keras" -t onnxhub .
# docker run --rm -v "$PWD:/data" onnxhub convert model.ubj
FROM python:3.12-slim
# A name may carry an extra, as in xgboost[xgboost].
ARG PLUGINS="sklearn"
RUN --mount=type=bind,target=/source set -f \
    && pip install --no-cache-dir /source/onnxhub-core $(printf '/source/plugins/onnxhub-%s ' $PLUGINS)
WORKDIR /data
ENTRYPOINT ["onnxhub"]
