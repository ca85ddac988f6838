"""The generated protocol buffer modules. Programs use the messages that `headrace` itself exports."""
