// Python, for a sanitized build: the sanitizer's runtime must be in the program that loads the engine.
#include <Python.h>

int main(int argc, char** argv) { return Py_BytesMain(argc, argv); }
