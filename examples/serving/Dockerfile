# A stand-in for the tensorflow/serving image, for CPUs. From the root of the repository:
#
#   docker build -f examples/serving/Dockerfile -t headrace-serving .
#   docker run -p 8501:8501 -v /path/to/versions:/models/mine:ro -e MODEL_NAME=mine headrace-serving
FROM python:3.12-bookworm AS build
COPY . /src
WORKDIR /src
RUN ./dev dist --out /packed && mkdir /opt/headrace && \
    tar xf /packed/*.tar.gz --directory /opt/headrace --strip-components 1

FROM debian:bookworm-slim
COPY --from=build /opt/headrace /opt/headrace
COPY examples/serving/entrypoint.sh /usr/bin/tf_serving_entrypoint.sh
RUN ln -s /opt/headrace/bin/headrace /usr/bin/headrace && ln -s headrace /usr/bin/tensorflow_model_server
ENV MODEL_BASE_PATH=/models MODEL_NAME=model
EXPOSE 8500 8501
ENTRYPOINT ["/usr/bin/tf_serving_entrypoint.sh"]
