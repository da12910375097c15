# A quantised convolutional network, as a C function. The build system names the compiler.
model:
  file: cnn.tflite
lookup: none
budget: {ram: 2 KiB}
