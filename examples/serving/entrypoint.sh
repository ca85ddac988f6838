#!/bin/sh
# Starts the server as TF Serving's image does. Later arguments take the place of these.
exec tensorflow_model_server --host=0.0.0.0 --port=8500 --rest_api_port=8501 \
  --model_name="${MODEL_NAME:-model}" --model_base_path="${MODEL_BASE_PATH:-/models}/${MODEL_NAME:-model}" "$@"
